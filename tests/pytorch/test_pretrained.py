"""Models from Hugging Face give on the device what they give on the CPU."""

import copy

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForImageClassification, AutoTokenizer

GPT2 = "openai-community/gpt2"
PROMPT = "The quick brown fox jumps over the lazy dog, and then"


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def gpt2():
    tokenizer = AutoTokenizer.from_pretrained(GPT2)
    return AutoModelForCausalLM.from_pretrained(GPT2), tokenizer, tokenizer(PROMPT, return_tensors="pt").input_ids


def check_logits(found, expected, tolerance):
    found = found.cpu().float()
    print(f"logits up to {expected.abs().max():.1f}, at most {(found - expected).abs().max():.1e} from the CPU's")
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)


# The logits are near -100, where f16 has steps of 1/16.
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.float16, 0.5)], ids=str)
def test_gpt2_logits(gpt2, dtype, tolerance):
    model, _, tokens = gpt2
    check_logits(copy.deepcopy(model).to("cuda", dtype)(tokens.cuda()).logits, model(tokens).logits, tolerance)


def test_gpt2_generates(gpt2):
    model, tokenizer, tokens = gpt2
    found, expected = (
        tokenizer.decode(copy.deepcopy(model).to(device).generate(tokens.to(device), max_new_tokens=12)[0])
        for device in ("cuda", "cpu")
    )
    print(found)
    assert found == expected and len(found) > len(PROMPT)


def test_resnet_classifies():
    model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-18")
    torch.manual_seed(0)
    pictures = torch.nn.functional.interpolate(torch.randn(2, 3, 14, 14), size=224, mode="bicubic")
    expected = model(pictures).logits
    found = model.cuda()(pictures.cuda()).logits.cpu()
    check_logits(found, expected, 1e-3)
    assert torch.equal(found.topk(5).indices, expected.topk(5).indices)
