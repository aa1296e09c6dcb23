-- Runs beside mode next to a real rust-analyzer. Usage: nvim --clean -l two_servers.lua EMPTY_FOLDER
local crate = arg[1]
local support = dofile(vim.fs.dirname(arg[0]) .. '/support.lua')
local assert_equal, eventually, marks_by = support.assert_equal, support.eventually, support.marks_by

-- Only rustc finds the use after a move. Both find the missing field.
support.write_crate(crate, {
  'struct Point { x: u8, y: u8 }',
  'fn twice(text: String) {',
  '    drop(text);',
  '    drop(text);',
  '}',
  'fn main() {',
  '    twice(String::new());',
  '    let point = Point { x: 1 };',
  '    dbg!(point.x, point.y);',
  '}',
})

local is_analyzer_idle, has_analyzer_checked = false, false
vim.lsp.config('rust_analyzer', {
  cmd = { vim.env.CARGO_DIAG_ANALYZER },
  filetypes = { 'rust' },
  root_markers = { 'Cargo.toml' },
  settings = { ['rust-analyzer'] = { cachePriming = { enable = false } } },
  -- As nvim-lspconfig does.
  before_init = function(params, config)
    params.initializationOptions = config.settings['rust-analyzer']
  end,
  capabilities = { experimental = { serverStatusNotification = true } },
  handlers = {
    ['experimental/serverStatus'] = function(_, status)
      is_analyzer_idle = status.quiescent
    end,
  },
})
vim.api.nvim_create_autocmd('LspProgress', {
  callback = function(event)
    has_analyzer_checked = has_analyzer_checked or tostring(event.data.params.token):find('flycheck') ~= nil
  end,
})
require('cargo_diag').setup({ path = vim.env.CARGO_DIAG_BIN })
vim.lsp.enable('rust_analyzer')

---@return string[]
local function all_marks()
  local marks = vim.tbl_map(function(mark)
    return mark.source .. ' ' .. mark.code
  end, vim.diagnostic.get())
  table.sort(marks)
  return marks
end

local function mark_with(source, code)
  return vim.iter(marks_by(source, 0)):find(function(mark)
    return mark.code == code
  end)
end

vim.cmd('silent edit ' .. vim.fn.fnameescape(crate .. '/src/main.rs'))
eventually('rust-analyzer finds a definition', function()
  return is_analyzer_idle and support.definition_line(6, 5) == 1
end)
eventually('each server marks what it finds, once', function()
  return vim.deep_equal(all_marks(), { 'rust-analyzer E0063', 'rustc E0063', 'rustc E0382' })
end)
local report = support.health_report()
assert(not report:find('WARNING') and not report:find('ERROR'), report)

support.apply_fix(mark_with('rustc', 'E0382'), 'consider cloning')
eventually("rustc's quick fix is applied", function()
  return vim.fn.getline(3) == '    drop(text.clone());'
end)
support.apply_fix(mark_with('rustc', 'E0063'), 'Fill struct fields')
eventually("rust-analyzer's quick fix is applied", function()
  return vim.fn.getline(8):find('y: ') ~= nil
end)

vim.fn.setline(8, '    let point = Point { x: 1, y: 2 }; let spare = 3;')
vim.cmd('silent write')
eventually('a save brings the one new warning', function()
  return #marks_by('rustc') == 1 and mark_with('rustc', 'unused_variables')
    and #vim.diagnostic.get(nil, { severity = vim.diagnostic.severity.ERROR }) == 0
end)
support.stop_servers()
assert_equal(has_analyzer_checked, false)
