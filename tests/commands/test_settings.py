"""A setting that the user gives either takes effect or is refused."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest
import timm
import torch
import wandb
import yaml
from torch.utils.data import DataLoader

from fer3dnet.reports import report
from tests.helpers import BRIEF, NARROW, PROJECT, command, read_json, refusal

DATA = "data=bu3dfe data.root={studio} data.only=[neutral,happiness,surprise]"
SHORT = f"{' '.join(BRIEF)} trainer.max_steps=3"
MAPS = f"train {DATA} {SHORT} {' '.join(NARROW)} synthesis.vertices=1200 render.size=32"
COLOUR, PAPER = f"{MAPS} render.texture=true", f"{MAPS} recipe=paper"
TRIOS = f"{PAPER} split.train=0.8"
FIELD = f"{MAPS} data=bosphorus data.root={{field}} data.only=null"
DEMO = f"{MAPS} data=demo data.simulated_subjects=7 data.only=[neutral,surprise]".replace(DATA, "")
POPULATION = DEMO.replace("data=demo", "data=population")
TIMM = f"{MAPS} model=timm model.name=test_resnet model.pretrained=false".replace(
    " ".join(NARROW), ""
)
TUNED = f"train {DATA} {SHORT} init={{robust_run}}"
FOLD = f"{MAPS} split=kfold split.folds=4 split.only=1"
ROUND = f"{FOLD} split.subjects=7 split.rounds=2 split.only=4"
STOPPED = f"{MAPS} callbacks=early_stopping callbacks.early_stopping.min_delta=1"
STOPPED += " training.epoch_steps=1 trainer.max_steps=6"
WANDB = f"{MAPS} logger=wandb logger.mode=disabled"
EXPORT = f"{MAPS} output.count=3".replace("train ", "synthesize ", 1)
SVMS = f"baseline {DATA} baseline.descriptors=[meshhos,meshhog] baseline.tuning_folds=2"
SVMS += " baseline.landmarks=geometric"
FEW_FOLDS = "split=li2 split.subjects=5 split.folds=5"
SCORING = f"evaluate checkpoint={{robust_run}} {DATA}"

# Each command, and the overrides that must each change what it does.
CHANGES = {
    MAPS: """
        seed=1 label=mine cache_dir=cache eval.landmarks=dataset landmark_weights={landmarks}
        data.root={copy} data.only=[neutral,surprise] data.neutral=false split.train=0.8
        split.val=0.3 split.seed=1 synthesis.vertices=1000 synthesis.identity=0.5
        synthesis.own_acting=0.1 synthesis.any_acting=0.1 synthesis.weakest_mm=2
        synthesis.strongest=2 synthesis.regional=0.8 render.size=16 render.reference=neutral
        render.texture=true render.symmetric=false render.rescans=0 render.noise=1
        transforms.sensor.rescans=0 transforms.noise.std=1
        +transforms.sensor.std=0.1 +transforms.sensor.blurred=1 model.kernel_size=5
        model.width=0.125 model.hidden=16 model.batch_norm=false model.dropout=0.5
        training.label_smoothing=0.3 training.learning_rate=0.01 training.weight_decay=9
        training.warm_up=0.9 training.batch_size=6 training.epoch_steps=1 training.calibrate=false
        training.workers=1 training.compile=true loss.name=binary loss.label_smoothing=0.3
        optimizer.lr=0.01 optimizer.weight_decay=9 scheduler.warm_up=0.9 trainer.max_steps=2
        trainer.gradient_clip_val=1e-9 trainer.accumulate_grad_batches=2
    """,
    f"{MAPS} trainer.max_steps=12 training.epoch_steps=1".replace("synthesis.v", "render.v"): """
        render.vertices=1000 training.keep=best trainer.max_epochs=2
    """,
    f"{MAPS} optimizer=sgd model.kernel_size=5 render.reference=neutral": """
        optimizer.momentum=0.1 model.large_layers=2 eval.references=false
    """,
    f"{MAPS} split=file split.path={{split}} trainer.precision=32-true": """
        split.path={other_split} trainer.precision=bf16-mixed
    """,
    f"{MAPS} data.root={{copy}}": "data.simulated=true data.complete_subjects=true data.levels=[3]",
    COLOUR: """
        +transforms.lighting.brightness=0 +transforms.lighting.tint=0.5
        +transforms.lighting.shading=1 +transforms.lighting.absent=1
    """,
    PAPER: """
        training.loss=cross_entropy render.field_mm=120 render.angles=seamless render.scaling=fixed
        render.mask_mm=null render.radius_mm=50 render.depth_mm=20 render.surface=gridfit
    """,
    f"{PAPER} render=gridfit": "render.smoothness=9",
    TRIOS: "synthesis.choice=single synthesis.share=1 synthesis.cap=1",
    f"{EXPORT} recipe=paper output.count=null": """
        synthesis.energy=dense synthesis.neighbours=8 synthesis.rims=drop
    """,
    EXPORT: "output.format=mesh output.count=4 output.shard_size=2",
    TIMM: """
        model.name=test_convnext model.stage=0 model.pixels=32 model.channels=mixed
        model.pretrained=true
    """,
    f"{TIMM} model.name=resnet18 model.stage=null": "model.library=torchvision",
    TUNED: "init=builtin training.init_rate=1",
    ROUND: "split.redraw=true split.folds=7 split.only=2 split.subjects=8",
    f"{FOLD} split.only=null split.folds=3 split.val=0.01": "split.rounds=2 fold_reports=true",
    STOPPED: "callbacks.early_stopping.patience=1",
    WANDB: "logger.mode=offline logger.project=p logger.entity=e logger.group=g logger.images=true",
    DEMO: "data.simulated_subjects=8 data.scanner=field",
    POPULATION: "data.population_seed=1 data.sources=[makehuman]",
    SCORING: "checkpoint={run}",
    f"{SCORING.replace(DATA, '')} data=folder data.root={{classes}}": "data.subject_pattern=(bs0+)",
    SVMS: """
        baseline.descriptors=[meshhos] baseline.fusion=early baseline.landmarks=iparclr
        baseline.tuning_folds=3
    """,
    f"{SVMS} data=bosphorus data.root={{field}} data.only=[neutral,happy] {FEW_FOLDS}": """
        baseline.tuning=each_fold
    """,
    f"{SVMS} data.only=null": "baseline.network={robust_run}",
}

# These need data or processes of their own, and these tests show what they do.
SHOWN_IN = {
    "run_dir": "commands/test_train.py",
    "trust": "commands/test_own_parts.py",
    "jobs": "commands/test_folds.py",
    "data.frames": "datasets/test_indexes.py",
    "data.labels": "commands/test_unit_labels.py",
    "data.robustness": "commands/test_unit_labels.py",
    "trainer.accelerator": "commands/test_hardware.py",
}

# A command that ends in a setting, and a part of the refusal.
REFUSED = {
    f"{MAPS} optimizer=sgd training.weight_decay=0.1": "stands for optimizer.weight_decay",
    f"{MAPS} optimizer=sgd training.weight_decay=0": "stands for optimizer.weight_decay",
    f"{MAPS} optimizer.lr=0.1 training.learning_rate=0.01": "stands for optimizer.lr",
    f"{MAPS} scheduler=none training.warm_up=0.2": "stands for scheduler.warm_up",
    f"{MAPS} transforms=none render.noise=0.5": "stands for transforms.noise.std",
    f"{MAPS} transforms=none render.rescans=2": "stands for transforms.sensor.rescans",
    f"{MAPS} -cd {{conf}} loss=margin training.label_smoothing=0.2": "loss.label_smoothing",
    f"{MAPS} -cd {{conf}} loss=margin training.loss=cross_entropy": "stands for loss.name",
    f"{MAPS} -cd {{conf}} experiment=mine": "training.warm_up, which experiment=mine sets,",
    f"{MAPS} -cd {{conf}} experiment=heir": "training.warm_up, which experiment=heir sets,",
    "train experiment=builtin data.sources=[gnm] data.simulated_subjects=9 trainer.max_epochs=9": (
        "after 2,100 steps"
    ),
    f"{MAPS} loss.name=binary loss.label_smoothing=0.2": "smooths no labels",
    f"{MAPS} render.vertices=1000 synthesis.vertices=1100": "stands for render.vertices",
    f"{MAPS} size.vgg.width=0.5": "none of the chosen groups",
    f"{MAPS} training.init_rate=0.5": "add init=",
    f"{MAPS} eval.references=true": "render.reference=neutral",
    f"{SCORING} eval.references=true": "render.reference=neutral",
    f"{SVMS} eval.references=true": "render.reference=neutral",
    f"{DEMO} eval.landmarks=dataset": "no scan has a landmark file",
    f"{MAPS} data.neutral=false synthesis.weakest_mm=2": "measured from neutral",
    f"{MAPS} render.rescans=0 +transforms.sensor.std=0.1": "no render.rescans",
    f"{MAPS} render.noise=0 +transforms.noise.smooth=2": "no render.noise",
    f"{MAPS} +transforms.lighting.tint=0.5": "add render.texture=true",
    f"{MAPS} model.large_layers=0 model.kernel_size=5": "there are none",
    f"{MAPS} fold_reports=true": "split=kfold",
    f"{MAPS} jobs=2": "split=kfold",
    f"{MAPS} search=optuna": "add -m",
    f"{MAPS} hydra/launcher=submitit_slurm": "add -m",
    f"train {DATA} trainer.max_epochs=5": "add trainer.max_steps=-1",
    f"{MAPS} split=file split.path={{robust_run}}/split.json split.val=0.3": "lists who validates",
    f"{FOLD} split.redraw=true": "split.rounds",
    f"{FIELD} data.robustness=true": "no scans of poses",
    f"{PAPER} synthesis.choice=random synthesis.rims=drop": "bending energies",
    f"{PAPER} synthesis.choice=single synthesis.share=0.5": "makes no trios",
    f"{PAPER} synthesis.energy=dense synthesis.neighbours=8": "every vertex",
    f"{PAPER} +render.smoothness=3": "render=gridfit",
    f"{PAPER} training.render_on_gpu=true": "GPU",
    f"{PAPER} training.workers=2 training.render_on_gpu=true": "render on the CPU",
    f"{MAPS} trainer.precision=16-mixed": "give bf16-mixed",
    f"{MAPS} training.render_on_gpu=true": "give recipe=paper",
    f"{TUNED} init=builtin ablation=9_texture": "leave out ablation=9_texture",
    f"{TUNED} init=builtin ablation=8_pretrained": "leave out ablation=8_pretrained",
    f"{TUNED} init=builtin recipe=paper": "leave out recipe=paper",
    f"{TUNED} size.compact.width=0.5": "leave out size.compact.width=0.5",
    f"{TUNED} init={{run}} ablation=4_training": "leave out ablation=4_training",
    f"{TUNED} synthesis.vertices=2000": "leave out synthesis.vertices=2000",
    f"{TUNED} init={{run}} recipe=paper render=physical": "leave out render=physical",
    "evaluate checkpoint={run} +data@pool.b=bosphorus pool.b.root={field}": "give data= too",
}


def make_files(folder, sets):
    shutil.copytree(sets.studio, folder / "copy", ignore=shutil.ignore_patterns("SIM*", "*.bmp"))
    next(folder.glob("copy/F0001/*HA03*.wrl")).unlink()
    for path in folder.glob("copy/F0002/*SU03*.wrl"):
        shutil.copy(path, path.with_name(path.name.replace("SU03", "SU02")))
    people = sorted(path.name for path in sets.studio.iterdir() if path.is_dir())
    for name, order in (("split", people), ("other_split", people[::-1])):
        (folder / name).write_text(json.dumps({"train": order[:5], "test": order[5:]}))
    for name, text in {
        "loss/margin": "_target_: torch.nn.MultiMarginLoss",
        "experiment/mine": "# @package _global_\n"
        "defaults: [override /scheduler: none]\ntraining: {warm_up: 0.2}",
        "experiment/heir": "# @package _global_\ndefaults: [mine]",
        "experiment/rated": "# @package _global_\n"
        "training: {weight_decay: 0.1}\nsynthesis: {weakest_mm: 2}",
    }.items():
        (folder / "conf" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "conf" / f"{name}.yaml").write_text(text)
    for label, code in (("neutral", "NE"), ("surprise", "SU")):
        (folder / "classes" / label).mkdir(parents=True)
        shutil.copy(next(sets.field.rglob(f"bs000_*_{code[0]}*.bnt")), folder / "classes" / label)
    command("train-landmarks", "--steps", 1, "-o", folder / "landmarks.npz")


@pytest.fixture
def words(sets, run, robust_run, shared):
    """Splits a line into arguments, and fills in its files."""
    folder = shared("settings", lambda folder: make_files(folder, sets))
    files = {path.stem: path for path in folder.iterdir()}
    files |= {"studio": sets.studio, "field": sets.field, "run": run, "robust_run": robust_run}
    return lambda line: [word.format(**files) for word in line.split()]


@pytest.fixture
def outcome(words, monkeypatch, tmp_path):
    """Runs a line, and returns what it did. Its own record of its settings is no part of that."""
    asked = []

    def watch(owner, name, *arguments, instead=None):
        """Note the calls of a library's function, with some of their arguments."""
        called = instead or getattr(owner, name)

        def watched(*given, **named):
            asked.append((name, *map(named.get, arguments)))
            return called(*given, **named)

        monkeypatch.setattr(owner, name, watched)

    watch(DataLoader, "__init__", "num_workers")
    watch(torch, "compile", instead=lambda function: function)
    watch(timm.models._builder, "load_pretrained", instead=lambda *_, **__: None)
    watch(wandb, "Image")
    watch(report, "write_report", instead=lambda *_, **__: None)  # Slow.
    watch(wandb, "init", "mode", "project", "entity", "group")

    def content(path):
        if path.name == "best.ckpt":
            weights = torch.load(path, weights_only=True).get("state_dict", {})
            return [each.float().sum().item() for each in weights.values()]
        if path.name == "last.ckpt":
            return [epoch["step"] for epoch in torch.load(path, weights_only=True)["history"]]
        if path.name == "run.json":
            return read_json(path).get("label")
        if path.suffix in (".tar", ".csv") or path.name == "metrics.json":
            return hashlib.sha256(path.read_bytes()).hexdigest()
        return None

    def run(line):
        asked.clear()
        command(*words(line), "run_dir=out")
        files = [path for path in Path().glob("*/*") if path.parent.name != "__pycache__"]
        found = {str(path): content(path) for path in [*files, *Path().glob("out/fold-*/*")]}
        for folder in list(Path().iterdir()):
            shutil.rmtree(folder)
        return found, list(asked)

    return run


@pytest.mark.parametrize("line", CHANGES, ids=lambda line: CHANGES[line].split()[0])
def test_each_setting_changes_the_run(outcome, line):
    plain = outcome(line)
    assert outcome(line) == plain
    assert [each for each in CHANGES[line].split() if outcome(f"{line} {each}") == plain] == []


@pytest.mark.parametrize("line", REFUSED, ids=lambda line: line.split()[-1])
def test_a_setting_without_effect_is_refused(words, line):
    assert REFUSED[line] in refusal(*words(line), "run_dir=out")
    assert not Path("out/best.ckpt").exists()


def test_the_command_line_overrules_a_file(words):
    line = f"{MAPS} -cd {{conf}} experiment=rated optimizer=sgd data.neutral=false run_dir=out"
    assert "synthesis.weakest_mm, which experiment=rated sets," in refusal(*words(line))
    command(*words(line), "~synthesis.weakest_mm")
    assert read_json("out/run.json")["status"] == "finished"


def test_ablate_leaves_out_the_row_of_colour_if_there_is_none(words, capsys):
    rows = "data.root={copy} data.levels=[3] ablation=7_sensor,9_texture seed=0 run_dir=out"
    command("ablate", *words(f"{MAPS} {rows}")[1:])
    assert "no training scan has colour" in capsys.readouterr().err
    table = Path("out/ablation.md").read_text("utf-8")
    assert ("sensor faults" in table, "with colour" in table) == (True, False)


def test_the_tables_hold_every_documented_setting():
    rows = (PROJECT / "docs/configuration.md").read_text("utf-8").partition("## Settings")[2]
    documented = set()
    for cell in re.findall(r"^\| (?:`(?:evaluate|synthesize)` \| )?(`.*?) \|", rows, re.M):
        first, *others = re.findall(r"`\+?([\w.*]+)`", cell)
        documented |= {first, *(first.rpartition(".")[0] * (n[0] == ".") + n for n in others)}
    for path in [*PROJECT.glob("conf/data/*.yaml"), *PROJECT.glob("conf/split/*.yaml")]:
        names = (yaml.safe_load(path.read_bytes()) or {}).keys() - {"_target_", "defaults", "kind"}
        documented |= {f"{path.parent.name}.{name}" for name in names}
    words = " ".join([*CHANGES.values(), *(line.split()[-1] for line in REFUSED)]).split()
    tested = {word.lstrip("+").partition("=")[0] for word in words}
    assert len(documented) > 90
    assert documented - tested - {*SHOWN_IN} == {"trainer.*", "logger.*"}
    for name, file in SHOWN_IN.items():
        assert f"{name.removeprefix('data.')}=" in (PROJECT / "tests" / file).read_text("utf-8")
