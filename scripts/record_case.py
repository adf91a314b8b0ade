#!/usr/bin/env python3
"""Runs each NAME.ptx as its NAME.json says, through NVIDIA's driver, and stores what it gives as what to expect."""

import argparse
import ctypes
import json
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p, create_string_buffer
from pathlib import Path


def record(cuda: ctypes.CDLL, ptx: Path) -> None:
    def call(name: str, *arguments: object) -> None:
        if status := cuda[name](*arguments):
            sys.exit(f"{ptx}: {name} returns error {status}")

    case = json.loads(ptx.with_suffix(".json").read_text())
    context, module, kernel = c_void_p(), c_void_p(), c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), ptx.read_bytes())
    call("cuModuleGetFunction", byref(kernel), module, case["kernel"].encode())

    values = []
    for argument in case["args"]:
        data = bytes.fromhex(argument.get("buffer") or argument["value"])
        if "buffer" in argument:
            address = c_uint64()
            call("cuMemAlloc_v2", byref(address), c_size_t(len(data)))
            call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
            data = bytes(address)
        values.append(create_string_buffer(data, len(data)))
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    call("cuLaunchKernel", kernel, *case["grid"], *case["block"], case["shared"], None, pointers, None)
    call("cuCtxSynchronize")

    for argument, value in zip(case["args"], values, strict=True):
        if "expect" in argument:
            result = create_string_buffer(len(argument["buffer"]) // 2)
            call("cuMemcpyDtoH_v2", result, c_uint64.from_buffer(value), c_size_t(len(result)))
            argument["expect"] = result.raw.hex()
    ptx.with_suffix(".json").write_text(json.dumps(case) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path)
    for ptx in parser.parse_args().cases:
        record(ctypes.CDLL("libcuda.so.1"), ptx)


if __name__ == "__main__":
    main()
