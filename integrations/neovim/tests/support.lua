-- What the tests share. Loading it puts the plugin on the runtime path.
local M = {}

local TIMEOUT_MS = 120000

vim.opt.runtimepath:prepend(vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(arg[0]))))

---@param what string
---@param condition fun(): any
function M.eventually(what, condition)
  if not vim.wait(TIMEOUT_MS, condition, 50) then
    error(('timed out: %s\nmarks: %s'):format(what, vim.inspect(vim.diagnostic.get())), 2)
  end
  io.stdout:write(('ok (%s): %s\n'):format(vim.fs.basename(arg[#arg]), what))
end

function M.assert_equal(actual, expected)
  assert(vim.deep_equal(actual, expected), ('expected %s, got %s'):format(vim.inspect(expected), vim.inspect(actual)))
end

---@param folder string
---@param main string[] The lines of main.rs.
function M.write_crate(folder, main)
  local manifest = { '[package]', 'name = "broken"', 'version = "0.1.0"', 'edition = "2021"', '[workspace]' }
  vim.fn.mkdir(folder .. '/src', 'p')
  vim.fn.writefile(manifest, folder .. '/Cargo.toml')
  vim.fn.writefile(main, folder .. '/src/main.rs')
end

---@param source string
---@param buffer? integer
---@return vim.Diagnostic[]
function M.marks_by(source, buffer)
  return vim.tbl_filter(function(mark)
    return mark.source == source
  end, vim.diagnostic.get(buffer))
end

--- Asks the servers of the current buffer that know definitions. All numbers count from 0.
---@return integer?
function M.definition_line(line, character)
  local params = { textDocument = { uri = vim.uri_from_bufnr(0) }, position = { line = line, character = character } }
  local _, response = next(vim.lsp.buf_request_sync(0, 'textDocument/definition', params, 5000) or {})
  return vim.tbl_get(response or {}, 'result', 1, 'targetSelectionRange', 'start', 'line')
end

---@param mark vim.Diagnostic In the current buffer.
---@param title string A part of the fix's title.
function M.apply_fix(mark, title)
  vim.api.nvim_win_set_cursor(0, { mark.lnum + 1, mark.col })
  vim.lsp.buf.code_action({
    apply = true,
    filter = function(action)
      return action.title:find(title, 1, true) ~= nil
    end,
  })
end

---@return string
function M.health_report()
  vim.cmd('silent checkhealth cargo_diag')
  local report = table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), '\n')
  vim.cmd.bwipeout()
  return report
end

function M.stop_servers()
  for _, client in ipairs(vim.lsp.get_clients()) do
    client:stop()
  end
  M.eventually('the servers stop', function()
    return #vim.lsp.get_clients() == 0
  end)
end

return M
