"""The one optimizer under torch.compile, Hugging Face's Trainer, DDP and FSDP2."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch_helpers import clone, compiled_and_plain, orthonormal
from two_processes import build, train

from pymanopt_stochastic.torch import AdaptiveSGD


def test_the_compiled_step_is_the_same_and_its_graphs_do_not_grow_with_the_weights():
    counts = []

    def backend(graph, _):
        counts[-1] += 1
        return graph.forward

    for count in 2, 12:
        torch.compiler.reset()
        counts.append(0)
        weights = [orthonormal(6, 3) for _ in range(count)] + [orthonormal(2, 2)]
        twins = [clone(weight) for weight in weights]
        optimizer, plain = (
            AdaptiveSGD([{"params": each[:-1]}, {"params": each[-1:], "constraint": None}])
            for each in (weights, twins)
        )
        step = torch.compile(optimizer.step, backend=backend)
        for index in range(12):
            for weight, twin in zip(weights, twins, strict=True):
                weight.grad = twin.grad = torch.randn_like(weight)
            optimizer.param_groups[0]["lr"] = plain.param_groups[0]["lr"] = 0.05 / (1 + index)
            step(), plain.step()
        torch.testing.assert_close(weights, twins)
    assert 0 < counts[0] == counts[1] < 8


@pytest.mark.skipif(not shutil.which("c++"), reason="The default compiler needs one for C++.")
def test_the_default_compiler_takes_the_same_steps_in_and_out_of_the_window():
    torch.compiler.reset()
    compiled, plain = compiled_and_plain(torch.randn(32, 16, 16), "stacked")
    torch.testing.assert_close(compiled, plain, atol=1e-4, rtol=0)


def test_hugging_face_s_trainer_resumes_from_a_checkpoint_exactly(tmp_path):
    transformers = pytest.importorskip("transformers")
    tokens = torch.randint(20, (64, 6))
    rows = [{"input_ids": row, "labels": (row[1] < 10).long()} for row in tokens]

    def run(**resume):
        torch.manual_seed(0)
        sizes = {"hidden_size": 8, "intermediate_size": 16, "vocab_size": 20}
        config = transformers.BertConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
        model = transformers.BertForSequenceClassification(config)
        weight = torch.nn.init.orthogonal_(model.bert.encoder.layer[0].attention.self.value.weight)
        start, free = weight.clone(), [other for other in model.parameters() if other is not weight]
        optimizer = AdaptiveSGD([{"params": weight}, {"params": free, "constraint": None}])
        arguments = transformers.TrainingArguments(
            tmp_path, max_steps=20, save_steps=11, warmup_steps=3, use_cpu=True, report_to=[]
        )
        trainer = transformers.Trainer(
            model, arguments, train_dataset=rows, optimizers=(optimizer, None)
        )
        trainer.train(**resume)
        assert optimizer.param_groups[0]["lr"] == 0
        assert (weight - start).norm() > 0.1
        torch.testing.assert_close(weight.T @ weight, torch.eye(8))
        return model.state_dict()

    whole, resumed = run(), run(resume_from_checkpoint=str(tmp_path / "checkpoint-11"))
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


def test_two_processes_take_the_steps_of_one(tmp_path):
    script = Path(__file__).with_name("two_processes.py")
    ranks = [subprocess.Popen([sys.executable, script, tmp_path, rank]) for rank in "01"]
    assert [rank.wait(timeout=300) for rank in ranks] == [0, 0]
    model, optimizer = build()
    train(model, optimizer, range(12))
    for name in "ddp", "fsdp", "resumed":
        for rank in "01":
            weights = torch.load(tmp_path / f"{name}-{rank}.pt")
            torch.testing.assert_close(weights, list(model.parameters()), rtol=0, atol=1e-8)
