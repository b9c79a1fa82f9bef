"""The gRPC client, made from the proto file as it is imported."""

import sys
from typing import Any

import grpc
from harness import ROOT

sys.path.append(str(ROOT / "proto"))
messages: Any
services: Any
messages, services = grpc.protos_and_services("tictactoe/v1/game.proto")


def stub_for(url: str) -> Any:
    direct = [("grpc.enable_http_proxy", 0)]
    return services.GameServiceStub(grpc.insecure_channel(url.removeprefix("http://"), direct))
