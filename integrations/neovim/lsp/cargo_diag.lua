---@type vim.lsp.Config
return {
  cmd = { 'cargo-diag', 'lsp' },
  filetypes = { 'rust' },
  root_dir = function(buffer, on_root)
    local root = require('cargo_diag.root').of(vim.api.nvim_buf_get_name(buffer))
    if root then
      on_root(root)
    end
  end,
  -- The first check and rust-analyzer's start both come before Neovim sends `settings`.
  before_init = function(params, config)
    params.initializationOptions = params.initializationOptions or config.settings
  end,
}
