"""Two small networks, each with a task that it can learn, and a step of training."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

TOKENS, LENGTH, WIDTH, CLASSES, BATCH = 64, 32, 64, 8, 16


@dataclass
class Task:
    model: nn.Module
    inputs: Tensor
    labels: Tensor


def transformer() -> Task:
    """Learns a function of each token."""
    torch.manual_seed(0)
    layers = [nn.TransformerEncoderLayer(WIDTH, 2, 4 * WIDTH, 0.0, "gelu", batch_first=True) for _ in range(2)]
    model = nn.Sequential(nn.Embedding(TOKENS, WIDTH), *layers, nn.Linear(WIDTH, TOKENS), nn.Flatten(0, 1))
    tokens = torch.randint(TOKENS, (BATCH, LENGTH))
    return Task(model, tokens, (tokens.flatten() * 7 + 3) % TOKENS)


def convolutional() -> Task:
    """Learns the labels of random pictures."""
    torch.manual_seed(0)
    first = [nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(16, 32, 3, stride=2, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.AvgPool2d(2)]
    model = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(32 * 4 * 4, CLASSES))
    return Task(model, torch.randn(BATCH, 3, 32, 32), torch.randint(CLASSES, (BATCH,)))


def trainer(task: Task, device: str, autocast: torch.dtype | None = None) -> Callable[[], float]:
    """Gives a function that takes one step and returns the loss."""
    model, inputs, labels = task.model.to(device), task.inputs.to(device), task.labels.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    scaler = torch.amp.GradScaler(device, init_scale=1024, enabled=autocast == torch.float16)

    def step() -> float:
        optimizer.zero_grad()
        with torch.autocast(device, autocast, enabled=autocast is not None):
            loss = nn.functional.cross_entropy(model(inputs), labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return float(loss.item())

    return step
