-- Configures and enables the language server.
local M = {}

---@class cargo_diag.Settings
---@field checker? 'check'|'clippy'
---@field args? string[] Cargo flags.
---@field live? boolean Check unsaved text too, at the cost of a run of cargo after each pause in typing.
---@field maxDiagnostics? integer

---@class cargo_diag.Options
---@field mode? 'beside'|'bridge' Run beside your own rust-analyzer (the default), or as the only Rust server.
---@field path? string The cargo-diag program, if it is not on the PATH.
---@field settings? cargo_diag.Settings In bridge mode, any other key goes to rust-analyzer.

local KNOWN_OPTIONS = { mode = true, path = true, settings = true }

---@param options cargo_diag.Options
local function validate(options)
  vim.validate('options', options, 'table')
  for name in pairs(options) do
    assert(KNOWN_OPTIONS[name], ('cargo_diag: unknown option `%s`; accepted: mode, path, settings'):format(name))
  end
  vim.validate('mode', options.mode, function(mode)
    return mode == 'beside' or mode == 'bridge'
  end, true, "'beside' or 'bridge'")
  vim.validate('path', options.path, 'string', true)
  vim.validate('settings', options.settings, 'table', true)
end

---@param options? cargo_diag.Options
function M.setup(options)
  assert(vim.fn.has('nvim-0.11') == 1, 'cargo_diag needs Neovim 0.11 or newer')
  options = options or {}
  validate(options)

  local cmd = { vim.fs.normalize(options.path or 'cargo-diag'), 'lsp' }
  if options.mode == 'bridge' then
    table.insert(cmd, '--analyzer')
  else
    -- Otherwise both servers run cargo, and each mark shows twice.
    vim.lsp.config('rust_analyzer', { settings = { ['rust-analyzer'] = { checkOnSave = false } } })
  end
  vim.lsp.config('cargo_diag', { cmd = cmd, settings = options.settings and { ['cargo-diag'] = options.settings } })
  vim.lsp.enable('cargo_diag')
end

return M
