"""Rust's frames get their whole names, in both of its schemes."""

import shutil

import pytest
from harness import SIM
from test_report_names import build, stack_of, tool

SOURCE = """extern "C" {
    fn cuInit(flags: u32) -> i32;
    fn cuDevicePrimaryCtxRetain(context: *mut usize, device: i32) -> i32;
    fn cuCtxSetCurrent(context: usize) -> i32;
    fn cuMemAlloc_v2(block: *mut u64, bytes: usize) -> i32;
}
struct Layer<T>(T);
trait Forward {
    fn run(&self) -> i32;
}
impl<T> Forward for Layer<T> {
    fn run(&self) -> i32 {
        Some(900).map_or(0, |gib: usize| unsafe { cuMemAlloc_v2(&mut 0, gib << 30) })
    }
}
fn main() {
    let mut context = 0;
    unsafe { cuInit(0) + cuDevicePrimaryCtxRetain(&mut context, 0) + cuCtxSetCurrent(context) };
    std::process::exit(Layer((1u8, 2f32)).run());
}
"""
SOURCE_IN_C = """extern "C" {
#include <cuda.h>
}
int f() __asm__("SYMBOL");
__attribute__((noinline)) int f() { CUdeviceptr block; return cuMemAlloc(&block, 1L << 40) + 1; }
int main() {
    CUcontext context;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) || f();
}
"""
METHODS = {
    "legacy": ("<net::Layer<T> as net::Forward>::run", "{{closure}}"),
    "v0": ("<net::Layer<(u8, f32)> as net::Forward>::run", "{closure#0}"),
}


@pytest.mark.skipif(not shutil.which("rustc"), reason="rustc is not installed")
@pytest.mark.parametrize("scheme", METHODS)
def test_a_method_of_a_trait_and_its_closure_are_named(sim, scheme, monkeypatch):
    (sim.folder / "net.rs").write_text(SOURCE)
    # Asking for the legacy scheme by name counts as unstable.
    monkeypatch.setenv("RUSTC_BOOTSTRAP", "1")
    flags = ["-g", "-Zunstable-options", f"-Csymbol-mangling-version={scheme}"]
    links = [f"-Clink-arg={SIM}/libcuda.so.1", f"-Clink-arg=-Wl,-rpath-link,{SIM}"]
    tool("rustc", *flags, *links, "net.rs", cwd=sim.folder)
    stack = stack_of(sim.run(sim.folder / "net"))
    method, closure = METHODS[scheme]
    assert [frame for frame in stack if "net.rs" in frame] == [
        f"{method}::{closure} at net.rs:13",
        f"{method} at net.rs:13",
        "net::main at net.rs:19",
    ]
    assert not [frame for frame in stack if "$" in frame or frame.startswith(("_R", "_ZN"))]


@pytest.mark.parametrize("doublings", [2, 60])
def test_a_name_that_doubles_again_and_again_is_cut(sim, doublings):
    """Each tuple holds the one before it twice, by its position in the symbol."""
    digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    symbol, before = "INvC3net1fThhE", len("INvC3net1f")
    for _ in range(doublings):
        reference = "B{}{}_".format(*(digits[each] for each in divmod(before - 1, 62)))
        before = len(symbol)
        symbol += f"T{reference}{reference}E"
    source = SOURCE_IN_C.replace("SYMBOL", f"_R{symbol}E")
    name = stack_of(sim.run(build(sim.folder / "bin", source=source)))[0]
    assert name.startswith("net::f::<(u8, u8), ((u8, u8), (u8, u8)), (((") and len(name) < 5000
