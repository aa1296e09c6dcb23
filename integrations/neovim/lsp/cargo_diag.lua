---@type vim.lsp.Config
return {
  cmd = { 'cargo-diag', 'lsp' },
  -- Of the TOML files, only Cargo.toml and Cargo.lock get a root, and with it the server.
  filetypes = { 'rust', 'toml' },
  root_dir = function(buffer, on_root)
    local root = require('cargo_diag.root').of(vim.api.nvim_buf_get_name(buffer), vim.bo[buffer].filetype)
    if root then
      on_root(root)
    end
  end,
  -- The first check and rust-analyzer's start both come before Neovim sends `settings`.
  before_init = function(params, config)
    params.initializationOptions = params.initializationOptions or config.settings
  end,
}
