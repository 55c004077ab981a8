import pytest
import torch

from ft_graph.latent.config import CodebookShape
from tests.latent.tiny import LAYER, tiny_latent, tiny_model

QUESTION, OTHER_QUESTION, SLOTS, ANSWER = [5, 9, 2, 7], [8, 1, 1, 3], [100, 101, 102], [4, 6]
SEQUENCE = torch.tensor([QUESTION + SLOTS + ANSWER])
architectures = pytest.mark.parametrize("model_type", ["llama", "qwen2", "qwen3"])


def leaving(latent, layer, ids):
    seen = []
    with latent.layers[layer].register_forward_hook(lambda _, __, output: seen.append(output)):
        latent(ids)
    return seen[0][0]


def thoughts(latent, question):
    seen = []
    with latent.layers[LAYER].register_forward_pre_hook(lambda _, args: seen.append(args[0])):
        latent(torch.tensor([question + SLOTS]))
    return seen[0][0, len(question) :]


@architectures
@pytest.mark.parametrize(("variant", "hidden"), [("paper", True), ("portable", False)])
def test_only_the_paper_variant_hides_the_slots_below_the_injection_layer(model_type, variant, hidden):
    latent, others = tiny_latent(model_type, variant=variant), SEQUENCE[0] < 100
    below, final = leaving(latent, LAYER - 1, SEQUENCE), latent(SEQUENCE)
    latent.checkpoint.codebook.slot_embedding.normal_()

    assert torch.equal(leaving(latent, LAYER - 1, SEQUENCE)[others], below[others]) == hidden
    assert not torch.allclose(latent(SEQUENCE)[0, -1], final[0, -1])


@pytest.mark.parametrize("variant", ["paper", "portable"])
def test_thinking_vectors_differ_between_questions_and_between_slots(variant):
    latent = tiny_latent(variant=variant)
    first, second = thoughts(latent, QUESTION), thoughts(latent, OTHER_QUESTION)

    assert torch.cosine_similarity(first, second).max() < 0.99
    assert torch.cosine_similarity(first[:-1], first[1:]).max() < 0.99


def test_shared_queries_give_every_question_the_same_thinking_vectors():
    latent = tiny_latent(codebook=CodebookShape(entries=16, slots=3, shared_queries=True))
    assert torch.equal(thoughts(latent, QUESTION), thoughts(latent, OTHER_QUESTION))


@architectures
@pytest.mark.parametrize("variant", ["paper", "portable"])
def test_the_codebook_leaves_a_sequence_without_slots_as_it_was(model_type, variant):
    latent, ids = tiny_latent(model_type, variant=variant, lora=None), torch.tensor([QUESTION + ANSWER])
    torch.testing.assert_close(latent.logits(latent(ids)), tiny_model(model_type)(ids).logits)


@pytest.mark.parametrize("variant", ["paper", "portable"])
def test_no_token_sees_a_later_one(variant):
    latent = tiny_latent(variant=variant)
    for length in range(1, SEQUENCE.shape[1]):
        torch.testing.assert_close(latent(SEQUENCE[:, :length]), latent(SEQUENCE)[:, :length])


def test_slots_in_spare_rows_ignore_what_the_rows_hold():
    latent, ids = tiny_latent(first_reserved_id=90), torch.tensor([[*QUESTION, 90, 91, 92]])
    before = latent(ids)
    latent.model.get_input_embeddings().weight[90:] = torch.nan
    assert torch.equal(latent(ids), before)


def test_injection_is_per_token_and_compiles_whole():
    codebook, ids = tiny_latent().checkpoint.codebook, SEQUENCE[0]
    hidden = torch.randn(len(ids), 32)
    together = torch.compile(codebook.inject, fullgraph=True, backend="eager")(hidden, ids)

    torch.testing.assert_close(together, torch.stack(list(map(codebook.inject, hidden, ids, strict=True))))
    assert (together != hidden).any(-1).tolist() == [token in SLOTS for token in ids]
