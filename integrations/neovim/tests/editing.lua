-- Edits a broken crate in a real Neovim. Usage: nvim --clean -l editing.lua beside|bridge EMPTY_FOLDER
local mode, crate = arg[1], arg[2]
local support = dofile(vim.fs.dirname(arg[0]) .. '/support.lua')
local assert_equal, eventually, marks_by = support.assert_equal, support.eventually, support.marks_by
local BROKEN = {
  'fn main() {',
  '    let count = 1;',
  '    println!("é {count}"); count += 1;',
  '    dbg!(count);',
  '}',
}

support.write_crate(crate, BROKEN)
local plugin = require('cargo_diag')
assert(not pcall(plugin.setup, { mode = 'both' }), 'an unknown mode was accepted')
assert(not pcall(plugin.setup, { checker = 'clippy' }), 'an unknown option was accepted')
plugin.setup({ mode = mode, path = vim.env.CARGO_DIAG_BIN, settings = { args = { '--offline' } } })

local finished_checks = 0
vim.api.nvim_create_autocmd('LspProgress', {
  pattern = 'end',
  callback = function(event)
    finished_checks = finished_checks + (event.data.params.value.title == 'cargo diag' and 1 or 0)
  end,
})

vim.cmd('silent edit ' .. vim.fn.fnameescape(crate .. '/src/main.rs'))
local main = vim.api.nvim_get_current_buf()
eventually('the error has a mark', function()
  return finished_checks > 0 and #marks_by('rustc', main) > 0
end)
local marks = vim.diagnostic.get(main)
assert_equal(#marks, 1)
assert_equal({ marks[1].code, marks[1].lnum, marks[1].col }, { 'E0384', 2, BROKEN[3]:find('count +=', 1, true) - 1 })

local client = vim.lsp.get_clients({ name = 'cargo_diag' })[1]
assert_equal(client:supports_method('textDocument/definition'), mode == 'bridge')
if mode == 'bridge' then
  eventually('rust-analyzer finds a definition', function()
    return support.definition_line(3, 10) == 1
  end)
else
  assert_equal(vim.lsp.config.rust_analyzer.settings['rust-analyzer'].checkOnSave, false)
end

support.apply_fix(marks[1], 'consider making this binding mutable')
eventually('the quick fix is applied', function()
  return vim.fn.getline(2) == '    let mut count = 1;'
end)
eventually('the mark clears before a save', function()
  return #vim.diagnostic.get(main) == 0
end)
local checks_before_save = finished_checks
vim.cmd('silent write')
eventually('the check after a save finds nothing', function()
  return finished_checks > checks_before_save and #vim.diagnostic.get() == 0
end)

if mode == 'bridge' then
  vim.fn.append(4, '    let _: u8 = "unsaved";')
  eventually('rust-analyzer marks an unsaved error', function()
    return #marks_by('rust-analyzer', main) == 1
  end)
  vim.cmd('silent write')
  eventually("cargo's mark replaces it after a save", function()
    return #marks_by('rustc', main) == 1 and #vim.diagnostic.get(main) == 1
  end)
end

vim.fn.writefile({ '[dependencies' }, crate .. '/Cargo.toml', 'a')
eventually('a manifest broken on disk has a mark', function()
  local mark = marks_by('cargo')[1]
  return mark and vim.fs.basename(vim.api.nvim_buf_get_name(mark.bufnr)) == 'Cargo.toml'
end)

vim.cmd('silent edit ' .. vim.fn.fnameescape(crate .. '/Cargo.toml'))
eventually('the manifest joins the running server', function()
  return vim.lsp.buf_is_attached(0, client.id) and #marks_by('cargo', 0) == 1
end)
vim.fn.setline('$', '[dependencies]')
eventually('its mark clears before a save', function()
  return #marks_by('cargo', 0) == 0
end)
vim.cmd('silent write')
assert_equal(require('cargo_diag.root').of(crate .. '/rustfmt.toml', 'toml'), nil)

local dependency = vim.fs.normalize(vim.env.CARGO_HOME or '~/.cargo') .. '/registry/src/index/itoa-1.0.0/src/lib.rs'
assert_equal(require('cargo_diag.root').of(dependency, 'rust'), client.root_dir)

local report = support.health_report()
assert(report:find('OK cargo%-diag %d') and report:find('mode: ' .. mode) and not report:find('ERROR'), report)
assert_equal(report:find('OK rust%-analyzer') ~= nil, mode == 'bridge')
vim.lsp.config('cargo_diag', { cmd = { crate .. '/missing', 'lsp' } })
report = support.health_report()
assert(report:find('ERROR .*missing does not run'), report)

support.stop_servers()
