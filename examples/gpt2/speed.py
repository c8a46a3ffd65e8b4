"""Times the gpt2 program's decoding beside PyTorch's, on random f32 weights of GPT-2's shapes."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 12
PROMPT = "a" * 32  # Each byte is a token.

type Weights = dict[str, Tensor]


def random_weights() -> Weights:
    shapes: dict[str, tuple[int, ...]] = {"ln_f": (WIDTH,)}
    for i in range(LAYERS):
        shapes |= {f"h.{i}.ln_1": (WIDTH,), f"h.{i}.ln_2": (WIDTH,)}
        shapes |= {f"h.{i}.attn.c_attn": (WIDTH, 3 * WIDTH), f"h.{i}.attn.c_proj": (WIDTH, WIDTH)}
        shapes |= {f"h.{i}.mlp.c_fc": (WIDTH, 4 * WIDTH), f"h.{i}.mlp.c_proj": (4 * WIDTH, WIDTH)}
    torch.manual_seed(1)
    weights = {"wte.weight": torch.randn(VOCABULARY, WIDTH) / 50, "wpe.weight": torch.randn(CONTEXT, WIDTH) / 5}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = torch.randn(shape) / 50 + (len(shape) == 1)
        weights[f"{name}.bias"] = torch.randn(shape[-1]) / 50
    return weights


def save(weights: Weights, folder: Path) -> None:
    """Writes a model whose tokens are the bytes, and then pairs of them."""
    header, end = {}, 0
    for name, tensor in weights.items():
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [end, end := end + tensor.nbytes]}
    with (folder / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.write(len(text).to_bytes(8, "little") + text)
        file.writelines(tensor.numpy().data for tensor in weights.values())
    sizes = {"vocab_size": VOCABULARY, "n_positions": CONTEXT, "n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS}
    (folder / "config.json").write_text(json.dumps(sizes | {"layer_norm_epsilon": 1e-5, "eos_token_id": -1}))
    letters = [chr(code) for code in (*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x144))]
    pairs = [(a, b) for a in letters for b in letters if a != b][: VOCABULARY - len(letters)]
    tokens = letters + [a + b for a, b in pairs]
    (folder / "vocab.json").write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *(f"{a} {b}" for a, b in pairs)]))


def decode(weights: Weights, caches: list[Tensor], token: Tensor, position: Tensor, length: int | None) -> Tensor:
    """One step's logits. With no `length`, the shapes are fixed and a mask hides the rest of the caches."""

    def norm(x: Tensor, name: str) -> Tensor:
        return functional.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])

    def linear(x: Tensor, name: str) -> Tensor:
        return torch.addmm(weights[f"{name}.bias"], x, weights[f"{name}.weight"])

    mask = None if length else (torch.arange(caches[0].shape[2], device=token.device) <= position).view(1, -1)
    x = weights["wte.weight"][token] + weights["wpe.weight"][position]
    for i, cache in enumerate(caches):
        projected = linear(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn.c_attn").view(3, HEADS, 1, -1)
        cache.index_copy_(2, position, projected[1:])
        mixed = functional.scaled_dot_product_attention(
            projected[:1], cache[:1, :, :length], cache[1:, :, :length], mask
        )
        x = x + linear(mixed.reshape(1, WIDTH), f"h.{i}.attn.c_proj")
        hidden = functional.gelu(linear(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp.c_fc"), approximate="tanh")
        x = x + linear(hidden, f"h.{i}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def generate(step: Callable[[Tensor, Tensor, int], Tensor], device: str, count: int) -> tuple[float, list[int]]:
    """The median milliseconds for a token, and the tokens."""
    token, position = torch.zeros(1, dtype=torch.long, device=device), torch.zeros(1, dtype=torch.long, device=device)
    seconds, tokens = [], []
    for length in range(1, len(PROMPT) + count):
        if length <= len(PROMPT):
            token.fill_(ord(PROMPT[length - 1]) - 0x21)
        start = time.perf_counter()
        tokens.append(int(token.copy_(step(token, position, length))))
        position += 1
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[len(PROMPT) :]), tokens[len(PROMPT) - 1 :]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--count", type=int, default=96, help="tokens to time")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile with CUDA graphs")
    arguments = parser.parse_args()
    device, count = arguments.device, arguments.count

    weights = random_weights()
    with tempfile.TemporaryDirectory() as folder:
        save(weights, Path(folder))
        logits = Path(folder, "logits")
        command = [arguments.program, folder, PROMPT, f"-n{count}", "--logits", logits]
        report = subprocess.run(command, check=True, capture_output=True, env=os.environ | {"CUBIST_DEVICE": device})
        our_tokens = torch.from_file(str(logits), size=count * VOCABULARY).view(count, -1).argmax(1).tolist()
    ours = float(report.stderr.splitlines()[-1].split()[0])
    print(f"{'cubist':28} {ours:8.3f} ms a token", flush=True)

    weights = {name: tensor.to(device) for name, tensor in weights.items()}
    caches = [torch.zeros(2, HEADS, len(PROMPT) + count, WIDTH // HEADS, device=device) for _ in range(LAYERS)]

    def compare(name: str, step: Callable[[Tensor, Tensor, int], Tensor]) -> None:
        theirs, tokens = generate(step, device, count)
        print(
            f"{name:28} {theirs:8.3f} ms a token, {theirs / ours:5.2f}x; same tokens: {tokens == our_tokens}",
            flush=True,
        )

    compare("PyTorch eager", lambda token, position, length: decode(weights, caches, token, position, length).argmax(1))
    if arguments.compile:
        for tensor in (*weights.values(), *caches):
            torch._dynamo.mark_static_address(tensor)
        compiled = torch.compile(
            lambda token, position: decode(weights, caches, token, position, None).argmax(1), mode="reduce-overhead"
        )
        compare("torch.compile, CUDA graphs", lambda token, position, _: compiled(token, position))


if __name__ == "__main__":
    main()
