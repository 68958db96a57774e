"""Rust, with Cargo."""
