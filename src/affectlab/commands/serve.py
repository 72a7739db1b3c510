import ipaddress
import os
from pathlib import PurePath

from affectlab.commands.services import Service, free_port
from affectlab.engine import cluster
from affectlab.errors import InputError
from affectlab.imports import call
from affectlab.places import Places
from affectlab.tracking.bundle import Bundle
from affectlab.tracking.registry import open_model


def serve(*models: str | os.PathLike[str], host: str = "127.0.0.1", port: int = 8000) -> Service:
    """Serves models with Ray Serve, and returns once they answer. Port 0 takes any that is free."""
    if not models:
        raise InputError("Name the models to serve. `affectlab train ... --register NAME` makes one.")
    token = os.environ.get("AFFECTLAB_TOKEN") or None
    host = "127.0.0.1" if host == "localhost" else host
    if not token and not _is_loopback(host):
        raise InputError(
            f"Serving on {host} lets other machines in. Set AFFECTLAB_TOKEN to a secret that they must send."
        )
    port = free_port(host, port)
    places = Places.from_environment()
    bundles: dict[str, Bundle] = {PurePath(model).name: open_model(places, model) for model in models}
    if len(bundles) < len(set(models)):
        raise InputError("Two of these models would have the same name in the URL. Rename a folder.")

    with cluster.ending_on_interrupt():
        cluster.connect()
        stop = call("affectlab.serving.deployment:start", bundles, host, port, token)
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    described = [
        {**bundle.identity, "inputs": list(bundle.inputs), "url": f"{url}/models/{name}/predict"}
        for name, bundle in bundles.items()
    ]
    return Service(url, {"url": url, "models": described, "needs_token": bool(token)}, stop)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
