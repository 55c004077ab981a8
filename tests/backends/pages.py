"""The examples in docs/servers.md, which need an engine or a server and so are run from here."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/servers.md"
IN_PROCESS, ON_A_SERVER, ON_TWO_SERVERS = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)


def adapt(example, model, url=None, checkpoint=None):
    example = re.sub(r'"Qwen/.*?"', repr(model), example).replace('"runs/math"', repr(checkpoint))
    return re.sub(r'"http://.*?"', repr(url), example)
