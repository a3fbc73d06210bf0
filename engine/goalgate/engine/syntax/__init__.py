"""Python, JavaScript, TypeScript, Go, Rust and Java, as tree-sitter reads them."""
