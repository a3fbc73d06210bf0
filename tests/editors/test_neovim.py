"""Real Neovim, with the set-up from the docs."""

import json
import re
import subprocess
from pathlib import Path

from goalgate.server.demo.replies import Say, call
from support.client import PATIENCE
from support.rig import DONE

ROOT = Path(__file__).parents[2]
LINE = 'label = "😀" + missing'
SCRIPT = """
local seen = { messages = {} }
vim.notify = function(message) table.insert(seen.messages, message) end
vim.lsp.handlers["window/showMessage"] = function(_, params) vim.notify(params.message) end
local function await(condition) assert(vim.wait(50000, condition), vim.inspect(seen)) end
local function told(words) return table.concat(seen.messages, " "):find(words, 1, true) ~= nil end

vim.cmd.edit("shop.py")
await(function() return #vim.lsp.get_clients({ name = "goalgate" }) > 0 end)
vim.cmd("Goalgate /goal gate add ruff check --isolated --select F shop.py")
vim.cmd("Goalgate /goal gate run")
await(function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
seen.underlined = vim.api.nvim_buf_get_text(0, found.lnum, found.col, found.end_lnum, found.end_col, {})[1]
seen.message = found.message

vim.api.nvim_buf_set_lines(0, 0, 0, false, { "# typed" })
vim.cmd("Goalgate /goal Fix the name")
await(function() return told("Save shop.py") end)
seen.on_disk = vim.fn.readfile("shop.py")
vim.cmd.write()
await(function() return told("Goal done") and #vim.diagnostic.get(0) == 0 end)
vim.fn.writefile({ vim.json.encode(seen) }, "../seen.json")
"""


def test_neovim_underlines_the_right_column_after_an_emoji_and_keeps_unsaved_typing(own_rig):
    rig = own_rig
    rig.put("shop.py", f"{LINE}\n")
    rig.model.worker += [call("edit", path="shop.py", old="missing", new='"é"'), Say("Fixed.")]
    rig.model.judge += [DONE]
    documented = re.search(r"(?s)```lua\n(.*?)```", (ROOT / "docs/reference/editors.md").read_text())[1]
    (rig.outside / "init.lua").write_text(documented)
    (rig.outside / "script.lua").write_text(SCRIPT)
    nvim = [ROOT / ".editors/nvim/bin/nvim", "--headless", "-u", "../init.lua", "-l", "../script.lua"]
    subprocess.run(
        nvim, cwd=rig.workspace, env=rig.environment, stdin=subprocess.DEVNULL, timeout=PATIENCE, check=True
    )

    seen = json.loads((rig.outside / "seen.json").read_text())
    assert (seen["underlined"], seen["message"]) == ("missing", "F821: Undefined name `missing`")
    assert seen["on_disk"] == [LINE]
    assert (rig.workspace / "shop.py").read_text() == '# typed\nlabel = "😀" + "é"\n'
