"""gRPC-Web and Connect, through a real client. It packs its requests with gzip."""

import pytest
from connectrpc.client import ConnectClientSync
from connectrpc.code import Code
from connectrpc.compat import google_protobuf_binary_codec, google_protobuf_json_codec
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.protocol import ProtocolType
from google.rpc.error_details_pb2 import ErrorInfo

from tictactoe.v1 import game_pb2 as pb

GRPC_WEB = {"protocol": ProtocolType.GRPC_WEB, "codec": google_protobuf_binary_codec()}
CONNECT = {"protocol": ProtocolType.CONNECT, "codec": google_protobuf_json_codec()}


def call(client, name, **fields):
    is_stream = name.startswith("Watch")
    method = MethodInfo(
        name=name,
        service_name="tictactoe.v1.GameService",
        input=getattr(pb, f"{name}Request"),
        output=getattr(pb, f"{name}Response"),
        idempotency_level=IdempotencyLevel.UNKNOWN,
        stream_type=StreamType.SERVER_STREAM if is_stream else StreamType.UNARY,
    )
    execute = client.execute_server_stream if is_stream else client.execute_unary
    return execute(request=method.input(**fields), method=method, timeout_ms=30_000)


@pytest.mark.parametrize("options", [GRPC_WEB, CONNECT])
def test_a_refusal_arrives_with_its_code_and_reason(server, options):
    client = ConnectClientSync(server.url.rstrip("/"), **options)
    call(client, "CreateGame", game_id="g")
    assert call(client, "Move", game_id="g", player=1, row=0, col=0).version == 2
    with pytest.raises(ConnectError) as refusal:
        call(client, "Move", game_id="g", player=2, row=0, col=0)
    [detail] = refusal.value.details
    assert (refusal.value.code, detail.type_name) == (
        Code.FAILED_PRECONDITION,
        "google.rpc.ErrorInfo",
    )
    assert ErrorInfo.FromString(detail.message_bytes).reason == "CELL_OCCUPIED"


@pytest.mark.parametrize("options", [GRPC_WEB, CONNECT])
def test_a_ruling_and_an_offer_arrive(server, options):
    client = ConnectClientSync(server.url.rstrip("/"), **options)
    call(client, "CreateGame", game_id="g")
    assert call(client, "Arbitrate", game_id="g", ruling={"pause": {}, "note": "tea"}).game.paused
    assert call(client, "OfferDraw", game_id="g", player=2).game.draw_offers == [2]
    _, ruled, offered = call(client, "ListEvents", game_id="g").events
    assert (ruled.ruled.ruling.note, offered.draw_offered.player) == ("tea", 2)


def test_a_stream_is_live_over_grpc_web_and_ends_with_its_game(server):
    client = ConnectClientSync(server.url.rstrip("/"), **GRPC_WEB)
    call(client, "CreateGame", game_id="g")
    stream = call(client, "WatchGame", game_id="g")
    assert next(stream).game.version == 1
    call(client, "Resign", game_id="g", player=2)
    assert [update.event.winner for update in stream] == [1]
