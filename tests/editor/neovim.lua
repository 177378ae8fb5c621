-- Drives the server through Neovim's own client, set up by the lines that the manual gives.
-- Run it as `nvim --headless --clean -l tests/editor/neovim.lua`, with `congruo` on the path.

local manual = table.concat(vim.fn.readfile("docs/editors.md"), "\n")
assert(loadstring(manual:match("```lua\n(.-)```")))()

local function wait(what, condition)
  assert(vim.wait(60000, condition, 20), "waited in vain for " .. what)
end

local function line(number)
  return vim.fn.getline(number)
end

local function has_diagnostic(words)
  return vim.iter(vim.diagnostic.get(0)):any(function(diagnostic)
    return diagnostic.message:find(words, 1, true) ~= nil
  end)
end

local function move_to(word)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(word) > 0, word)
end

local function ask(method)
  local answers = vim.lsp.buf_request_sync(0, method, vim.lsp.util.make_position_params(0, "utf-16"), 60000)
  return select(2, next(answers)).result
end

local folder = vim.fn.tempname() .. "/two wörds"
vim.fn.mkdir(folder, "p")
vim.fn.writefile({ 'relation beats/2, "🏆"/1' }, folder .. "/base.thy")
vim.fn.writefile({
  'import "base.thy"',
  "beats is asymmetric",
  'winner: ∀a, b. "🏆"(a) → ¬baets(b, a)',
  "test mutual: allows { beats(a, b), beats(b, a) }",
}, folder .. "/league.thy")
vim.cmd.edit(vim.fn.fnameescape(folder .. "/league.thy"))

wait("the error", function() return has_diagnostic("unknown relation `baets`") end)
move_to("baets")
vim.lsp.buf.code_action({ apply = true })
wait("the quick fix", function() return line(3) == 'winner: ∀a, b. "🏆"(a) → ¬beats(b, a)' end)
wait("the error to go", function() return #vim.diagnostic.get(0) == 0 end)

vim.cmd("silent write")
wait("the failed test", function() return has_diagnostic("failed: it breaks `beats_asymmetric`") end)

move_to("asymmetric")
assert(ask("textDocument/hover").contents.value:find("beats(i, j) -> !beats(j, i)", 1, true))
assert(vim.iter(ask("textDocument/completion")):any(function(item) return item.label == "transitive" end))

move_to("beats")
vim.lsp.buf.rename("defeats")
wait("the rename", function() return line(3) == 'winner: ∀a, b. "🏆"(a) → ¬defeats(b, a)' end)
wait("the import to follow", function() return ask("textDocument/definition") ~= nil end)
vim.lsp.buf.definition()
wait("the jump", function() return line(1) == 'relation defeats/2, "🏆"/1' end)

io.stdout:write("Neovim's client passed.\n")
