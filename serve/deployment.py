"""The Ray Serve deployment that holds the models."""

import logging
import os
from collections.abc import Callable, Mapping
from typing import Any

import ray
from ray import serve
from ray.serve.config import HTTPOptions
from ray.serve.schema import LoggingConfig

from affectlab.engine import cluster
from affectlab.engine.placement import MAX_THREADS, nodes
from affectlab.errors import InputError, RunError
from affectlab.imports import importing
from affectlab.progress import verbose
from affectlab.tracking.bundle import Bundle

from .guards import token_hash

APPLICATION = "affectlab"
MAX_ONGOING = 64  # two full batches: one running and one filling
GPU_SHARE = 0.1


@serve.ingress()
class Endpoint:
    def __init__(self, bundles: Mapping[str, Bundle], token: bytes | None, threads: int) -> None:
        _keep_replica_port_on_node_address()
        self.bundles, self.token, self.threads = bundles, token, threads

    def __serve_build_asgi_app__(self) -> Any:
        with importing():
            import torch

            from affectlab.tracking.predictor import Predictor

            from .api import Model, build_api

        torch.set_num_threads(self.threads)
        return build_api({name: Model(Predictor(bundle)) for name, bundle in self.bundles.items()}, self.token)


def start(bundles: Mapping[str, Bundle], host: str, port: int, token: str | None) -> Callable[[], None]:
    """Returns once the models answer, with the function that stops them."""
    cluster.quieten("ray.serve")
    if APPLICATION in serve.status().applications:
        raise InputError("This Ray is already serving. Stop that first, or name all the models in one call.")
    # An access log would record who asked about which model; nothing of a request is kept.
    logs = LoggingConfig(log_level=logging.INFO if verbose() else logging.CRITICAL, enable_access_log=False)
    cpus, gpus = max(nodes(), key=lambda node: node[::-1])
    deployment = serve.deployment(
        Endpoint,
        max_ongoing_requests=MAX_ONGOING,
        logging_config=logs,
        graceful_shutdown_wait_loop_s=0.1,
        ray_actor_options={"num_cpus": 0, "num_gpus": GPU_SHARE if gpus else 0},  # training in the same Ray still fits
    )
    threads = int(os.environ.get("OMP_NUM_THREADS") or min(max(cpus, 1), MAX_THREADS))
    try:
        # `host` is the head's address, which no other node could listen on.
        serve.start("HeadOnly", HTTPOptions(host=host, port=port), logging_config=logs)
        serve.run(deployment.bind(bundles, token and token_hash(token), threads), name=APPLICATION)
    except RuntimeError as error:
        serve.shutdown()
        raise RunError(f"The models could not be served. {str(error).strip().splitlines()[-1]}") from error
    return serve.shutdown


def _keep_replica_port_on_node_address() -> None:
    """Each replica opens a gRPC port on every interface, and Serve has no setting for its address."""
    from ray.serve._private import replica

    bind = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: bind(server, f"{ray.util.get_node_ip_address()}:0")
