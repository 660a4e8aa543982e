//! On Linux, links the `owlet` command at a fixed address, as Go does by default.
//!
//! Otherwise the loader patches some 200,000 pointers at every start, which is a third of a short query's time. The
//! stack, the heap and the shared libraries are still placed at random. Set `OWLET_PIE` to have the command be too.

use std::env;

fn main() {
    println!("cargo::rerun-if-env-changed=OWLET_PIE");
    let target = |part: &str| env::var(format!("CARGO_CFG_TARGET_{part}")).unwrap_or_default();
    // A static build has start-up code of its own, which `-no-pie` would not match.
    let is_dynamic = !target("FEATURE").contains("crt-static");
    if target("OS") == "linux" && target("ENV") == "gnu" && is_dynamic && env::var_os("OWLET_PIE").is_none() {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
