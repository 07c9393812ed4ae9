"""Exports a language model and tokenises a text file, for private_lora. It needs torch and transformers."""

import argparse
import zlib
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

PADDING = -100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="UTF-8, with one record on each line")
    parser.add_argument("folder", type=Path, help="where to write model.pt2 and tokens.safetensors")
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on Hugging Face, or a folder")
    parser.add_argument("--tokens", type=int, default=64, help="how many of each record's tokens to keep")
    args = parser.parse_args()
    if args.tokens < 2:
        parser.error("--tokens must be at least 2")
    try:
        lines = [line.strip() for line in args.text.read_text(encoding="utf-8-sig").split("\n") if line.strip()]
    except (OSError, UnicodeError) as error:
        parser.error(f"{args.text}: {error}")

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    splits: dict[str, list[list[int]]] = {"train": [], "held_out": []}
    for line in lines:
        ids = tokenizer(line, add_special_tokens=False, truncation=True, max_length=args.tokens).input_ids
        # A record's side depends on itself alone, so that adding one moves no other.
        split = "held_out" if zlib.crc32(line.encode()) % 10 == 0 else "train"
        splits[split].append([tokenizer.eos_token_id, *ids] + [PADDING] * (args.tokens - len(ids)))
    if not all(splits.values()):
        parser.error(f"{args.text}: {len(lines)} lines are too few to hold a tenth out")

    model = AutoModelForCausalLM.from_pretrained(args.model, use_cache=False).eval()
    program = torch.export.export(model, (torch.zeros(1, args.tokens, dtype=torch.long),))
    args.folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(program, args.folder / "model.pt2")
    save_file({name: torch.tensor(rows) for name, rows in splits.items()}, args.folder / "tokens.safetensors")
    print(f"{len(splits['train'])} records to train on, and {len(splits['held_out'])} held out")


if __name__ == "__main__":
    main()
