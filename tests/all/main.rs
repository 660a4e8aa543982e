//! The one integration-test binary. Its tests use the real `owlet` command, or the library's public API.

mod catalog;
mod crawlers;
mod docs;
mod folders;
mod memory;
mod output;
mod parquet;
mod plans;
mod prompt;
mod pruning;
mod round_trip;
mod runner;
mod sandbox;
mod scripts;
mod server;
mod sql;
mod text;
mod writes;
