# Crew puts this on PYTHONPATH where a package is installed as editable from another checkout of the project.
# It makes Python import that package from the checkout in which the command runs.
import os
import re
import sys

HERE = os.environ.get("CREW_CHECKOUT")
OTHERS = re.compile(os.environ.get("CREW_OTHER_CHECKOUTS", "(?!)"))


def redirect(path):
    real = os.path.realpath(path)
    found = OTHERS.match(real)
    # An environment that lies inside a checkout holds Python and the dependencies, and is no part of the source.
    prefixes = [os.path.realpath(prefix) + os.sep for prefix in (sys.prefix, sys.base_prefix)]
    if not found or any(OTHERS.match(prefix) and real.startswith(prefix) for prefix in prefixes):
        return path
    return HERE + real[found.end():]


own_folder = os.path.dirname(__file__)
sys.path[:] = [redirect(path) for path in sys.path if path != own_folder]

# setuptools can also list an editable package's folders in a module of its own.
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        for package, path in getattr(module, "MAPPING", {}).items():
            module.MAPPING[package] = redirect(path)
        for package, paths in getattr(module, "NAMESPACES", {}).items():
            module.NAMESPACES[package] = [redirect(path) for path in paths]

# The installation may have a sitecustomize of its own, which this one has hidden.
this_module = sys.modules.pop("sitecustomize")
try:
    import sitecustomize
except ImportError:
    sys.modules["sitecustomize"] = this_module
