"""The dialects by name. Those of editors are imported on demand, since their libraries are slow."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from goalgate.server.rpc.dialect import RpcDialect


def dialect_named(name: str) -> "type[RpcDialect]":
    if name == "lsp":
        from goalgate.server.lsp.dialect import LspDialect

        return LspDialect
    if name == "acp":
        from goalgate.server.acp.dialect import AcpDialect

        return AcpDialect
    from goalgate.server.rpc.dialect import RpcDialect

    return RpcDialect
