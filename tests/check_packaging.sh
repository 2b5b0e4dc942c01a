#!/usr/bin/env bash
# Installs the committed tree by each route (folder, wheel, git; default all), and uses it from elsewhere.
set -euo pipefail
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git clone --quiet "$(git rev-parse --show-toplevel)" "$scratch/clone"
cd "$scratch"
"$python" -m venv venv

for route in ${*:-folder wheel git}; do
    git -C clone clean -qxdf
    case $route in
        folder) package=./clone ;;
        # With no flags, build makes an sdist, and then the wheel from that.
        wheel) "$python" -m venv tools && tools/bin/pip install --quiet --no-compile build
               tools/bin/python -m build --outdir dist clone >build.log 2>&1 || { cat build.log; exit 1; }
               package=$(echo dist/*.whl) ;;
        git) package="git+file://$scratch/clone" ;;
        *) echo "unknown route $route: use folder, wheel or git" >&2; exit 2 ;;
    esac
    venv/bin/pip install --quiet --no-compile "$package"
    TVMLITE_CACHE_DIR="$scratch/cache-$route" venv/bin/python - <<'PYTHON'
import numpy as np
import tvmlite
from tvmlite import relay

assert "site-packages" in tvmlite.__file__
x, values = relay.var("x", shape=("n", 8)), np.ones((3, 8), "float32")
model = relay.tanh(relay.nn.dense(x, relay.const(np.eye(8))))
with relay.build_config(opt_level=3, required_pass=["FastMath"]):
    np.testing.assert_array_equal(relay.build(model).run(values)[0], tvmlite.fastmath.tanh(values))
    relay.explain(model)._repr_html_()
PYTHON
    venv/bin/tvmlite passes >/dev/null
    venv/bin/pip uninstall --quiet --yes tvmlite
    echo "installed by $route: ok"
done
