"""Every command, declared once.

A command's slash forms, JSON-RPC method, LSP command, help line and reference entry all come from its class.
"""

# In the order of /help.
# isort: off
from goalgate.protocol.commands.base import *
from goalgate.protocol.commands.goals import *
from goalgate.protocol.commands.queue import *
from goalgate.protocol.commands.background import *
from goalgate.protocol.commands.cron import *
from goalgate.protocol.commands.sessions import *
