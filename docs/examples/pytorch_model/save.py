"""Saves a model, a batch and PyTorch's per-sample gradients beside this script, for pytorch_model.cc to load."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(1, 3, kernel_size=3)
        self.head = nn.Linear(3 * 3 * 3, 4)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(F.max_pool2d(F.relu(self.conv(image)), 2).flatten())


def main() -> None:
    torch.manual_seed(0)
    model = Classifier()
    images, labels = torch.randn(5, 1, 8, 8), torch.randint(4, (5,))

    def loss(params: dict[str, Tensor], image: Tensor, label: Tensor) -> Tensor:
        return F.cross_entropy(functional_call(model, params, (image,)), label)

    gradients = vmap(grad(loss), in_dims=(None, 0, 0))(dict(model.state_dict()), images, labels)

    folder = Path(__file__).parent
    save_file(model.state_dict(), folder / "model.safetensors")
    save_file({"images": images, "labels": labels}, folder / "batch.safetensors")
    save_file({name: g.contiguous() for name, g in gradients.items()}, folder / "gradients.safetensors")


if __name__ == "__main__":
    main()
