"""Checks the gpt2 program's logits and greedy text against Hugging Face Transformers."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

TOLERANCE = 1e-3
PROMPTS = (
    "Alan Turing theorized that computers would one day become",
    "I",
    "The harbour was quiet when the ferry came in. A few gulls stood on the rail, and the man who sold tickets had "
    "already gone home. She carried her bag up the hill, past the bakery and the school, and found the key where her "
    "aunt had said it would be. The house smelled of dust and apples. In the morning she opened the windows and",
    "  They'll say it's naïve:\t3.14159 ≠ π, 你好 🙂!\n\n\nDON'T   stop ",
    "The quick brown fox jumps over the lazy dog, and then it rests. " * 40,
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=32, help="tokens to add to each prompt")
    parser.add_argument("--prompts", nargs="+", default=PROMPTS)
    arguments = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(arguments.folder)
    model = GPT2LMHeadModel.from_pretrained(arguments.folder, dtype=torch.float32)

    passed = True
    for prompt in arguments.prompts:
        inputs = tokenizer(prompt, return_tensors="pt")
        theirs = model.generate(
            **inputs, max_new_tokens=arguments.count, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        expected = torch.cat(theirs.logits)
        with tempfile.NamedTemporaryFile() as file:
            command = [arguments.program, arguments.folder, prompt, f"-n{arguments.count}", "--logits", file.name]
            text = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.decode(errors="replace")
            logits = (
                torch.from_file(file.name, size=os.path.getsize(file.name) // 4).view(-1, expected.shape[1]).clone()
            )
        same_text = text == tokenizer.decode(theirs.sequences[0], skip_special_tokens=True) + "\n"
        errors = (logits - expected).abs().amax(1) if logits.shape == expected.shape else torch.tensor([torch.inf])
        close = int((errors <= TOLERANCE).sum())
        print(
            f"{inputs.input_ids.numel():4} tokens: same text: {same_text}; {close} of {len(expected)} steps are within "
            f"{TOLERANCE}; median {errors.median():.1e}, worst {errors.max():.1e}"
        )
        passed &= same_text and close == len(expected)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
