-- Chooses the folder whose server a file belongs to.
local M = {}

local CARGO_FILES = { ['Cargo.toml'] = true, ['Cargo.lock'] = true }

---@param file string
---@return boolean
local function is_library(file)
  local cargo_home = vim.fs.normalize(vim.env.CARGO_HOME or '~/.cargo')
  return vim.startswith(file, cargo_home .. '/registry/')
    or vim.startswith(file, cargo_home .. '/git/')
    or file:find('/lib/rustlib/src/', 1, true) ~= nil
end

---@param file string
---@param filetype string
---@return string? root Nothing if no server should start.
function M.of(file, filetype)
  if file == '' or (filetype == 'toml' and not CARGO_FILES[vim.fs.basename(file)]) then
    return nil
  end
  -- A server rooted in a dependency would build it there. The project's server can still navigate it.
  if is_library(vim.fs.normalize(file)) then
    local clients = vim.lsp.get_clients({ name = 'cargo_diag' })
    return clients[1] and clients[#clients].root_dir
  end
  -- The lock file marks the workspace, so that its members share one server.
  return vim.fs.root(file, 'Cargo.lock') or vim.fs.root(file, 'Cargo.toml')
end

return M
