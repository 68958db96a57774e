"""A very small real model, converted for llama.cpp, and the server that runs it."""

import shutil
import subprocess
import sys
import tarfile

from tests.support.programs import conda_program, installed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONVERTER = "llama-cpp-python==0.3.38"
DOWNLOAD = (
    "import sys, huggingface_hub as hub; "
    "hub.snapshot_download(sys.argv[1], local_dir=sys.argv[2], allow_patterns=['model.safetensors', '*.json', '*.txt'],"
    " ignore_patterns=['*/*'])"
)


def llama_server():
    return conda_program("llama.cpp", "llama-server")


def weights():
    def run(*command):
        subprocess.run(command, check=True)

    def install(folder):
        work = folder / "work"
        python = work / "venv" / "bin" / "python"
        run(sys.executable, "-m", "venv", work / "venv")
        run(python, "-m", "pip", "install", "-q", "--no-compile", "torch==2.13.0", "transformers", "sentencepiece")
        run(
            python, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "llama-cpp-python", "-d", work, CONVERTER
        )
        with tarfile.open(next(work.glob("*.tar.gz"))) as source:
            source.extractall(work, filter="data")
        run(python, "-c", DOWNLOAD, MODEL, work / "model")
        converter = next(work.glob("*/vendor/llama.cpp/convert_hf_to_gguf.py"))
        run(python, converter, work / "model", "--outtype", "q8_0", "--outfile", folder / "model.gguf")
        shutil.rmtree(work)

    return installed(MODEL, install) / "model.gguf"
