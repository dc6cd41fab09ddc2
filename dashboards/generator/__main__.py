from pathlib import Path

from dashboards.generator.files import files

for name, text in files().items():
    (Path(__file__).parent.parent / name).write_text(text, encoding="utf-8")
