"""The dialects by name. Those of editors are imported on demand, since their libraries are slow."""

from goalgate.server.rpc.dialect import RpcDialect


def dialect_named(name: str) -> type[RpcDialect]:
    if name == "lsp":
        from goalgate.server.lsp.dialect import LspDialect

        return LspDialect
    if name == "acp":
        from goalgate.server.acp.dialect import AcpDialect

        return AcpDialect
    return RpcDialect
