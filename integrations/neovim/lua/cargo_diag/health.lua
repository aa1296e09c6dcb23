-- `:checkhealth cargo_diag`
local M = {}

local VERSION_TIMEOUT_MS = 10000

---@param program string
---@return string? version Nothing if the program does not run.
local function version_of(program)
  local has_started, process = pcall(vim.system, { program, '--version' }, { text = true })
  local result = has_started and process:wait(VERSION_TIMEOUT_MS)
  return result and result.code == 0 and vim.trim(result.stdout) or nil
end

--- Looks where the server looks. One on the PATH is often a rustup proxy with nothing behind it.
---@return string? version
local function analyzer_version()
  if (vim.env.CARGO_DIAG_ANALYZER or '') ~= '' then
    return version_of(vim.env.CARGO_DIAG_ANALYZER)
  end
  local separator = vim.fn.has('win32') == 1 and ';' or ':'
  for folder in vim.gsplit(vim.env.PATH or '', separator, { plain = true }) do
    local version = vim.fn.isabsolutepath(folder) == 1 and version_of(vim.fs.joinpath(folder, 'rust-analyzer'))
    if version then
      return version
    end
  end
end

---@param name string
---@param version string?
---@param advice string
local function report_program(name, version, advice)
  if version then
    vim.health.ok(version)
  else
    vim.health.error(name .. ' does not run', advice)
  end
end

---@param is_bridge boolean
local function report_other_analyzers(is_bridge)
  for _, client in ipairs(vim.lsp.get_clients()) do
    if client.name:match('^rust[-_]analyzer$') then
      if is_bridge then
        vim.health.warn(client.name .. ' runs too', "Disable it, or use mode = 'beside'.")
      elseif vim.tbl_get(client.settings, 'rust-analyzer', 'checkOnSave') ~= false then
        vim.health.warn(client.name .. ' runs cargo too, so each mark shows twice', 'Set its checkOnSave to false.')
      end
    end
  end
end

function M.check()
  vim.health.start('cargo diag')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('Neovim 0.11 or newer is needed')
  end
  local cmd = vim.lsp.config.cargo_diag.cmd --[[@as string[] ]]
  local is_bridge = vim.list_contains(cmd, '--analyzer')
  vim.health.info('mode: ' .. (is_bridge and 'bridge' or 'beside'))
  report_program(cmd[1], version_of(cmd[1]), 'Run `cargo install --locked --path .` in its checkout, or set `path`.')
  report_program('cargo', version_of('cargo'), "Put cargo on Neovim's PATH.")
  if is_bridge then
    report_program('rust-analyzer', analyzer_version(), 'Run `rustup component add rust-analyzer rust-src`.')
  end
  report_other_analyzers(is_bridge)
  for _, client in ipairs(vim.lsp.get_clients({ name = 'cargo_diag' })) do
    vim.health.info('running in ' .. tostring(client.root_dir))
  end
end

return M
