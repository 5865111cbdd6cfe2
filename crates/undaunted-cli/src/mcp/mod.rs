//! The MCP wrapper.
