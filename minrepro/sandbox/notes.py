"""What the user should know about where the candidates run."""

from collections.abc import Iterable, Mapping

from minrepro.launch.run import Json

_WITHOUT_NAMESPACES = {
    "landlock": (
        "Linux namespaces are not available here ({refusal}). Runs use a copy of the project, and writes outside it "
        "are refused: name an output folder with --allow-write. The network, /dev/shm and the modes and times of "
        "files are not protected."
    ),
    "none": (
        "Nothing can confine runs here ({refusal}). They use a copy of the project's small files. Its large files, "
        "everything outside it and the network are NOT protected: a damaged candidate can change or delete them. "
        "Keep a backup, or use --sandbox docker."
    ),
}
SEVERAL_RANKS = (
    "The ranks need the network to reach each other, so it stays on. Each rank sees only its own writes: "
    "name a folder that they share with --allow-write."
)
UNUSED_DEVICES = "This machine has an accelerator, but the command's Python has no plugin for it. Runs use the CPU."


def on_confinement(facts: Iterable[Mapping[str, Json]]) -> list[str]:
    weak = [rank for rank in facts if rank["confinement"] in _WITHOUT_NAMESPACES]
    return list(dict.fromkeys(_WITHOUT_NAMESPACES[rank["confinement"]].format_map(rank) for rank in weak))
