"""Connect and gRPC-Web, through the official client. It packs its requests with gzip."""

import pytest
from connectrpc.code import Code
from connectrpc.codec import proto_json_codec
from connectrpc.errors import ConnectError
from connectrpc.protocol import ProtocolType
from google.rpc.error_details_pb2 import ErrorInfo
from protobuf import Oneof

from board import KEY
from tictactoe.v1 import game_pb as pb
from tictactoe.v1.game_connect import GameServiceClientSync

OPTIONS = {
    "default": {},
    "json": {"codec": proto_json_codec()},
    "grpc-web": {"protocol": ProtocolType.GRPC_WEB},
}


@pytest.fixture(params=OPTIONS)
def client(request, server):
    with GameServiceClientSync(server.url.rstrip("/"), **OPTIONS[request.param]) as client:
        yield client


def refusal(call):
    with pytest.raises(ConnectError) as raised:
        call()
    [info] = [it for it in raised.value.details if it.type_name == "google.rpc.ErrorInfo"]
    return raised.value.code, ErrorInfo.FromString(info.message_bytes).reason


def test_a_refusal_arrives_with_its_code_and_reason(client):
    client.create_game(pb.CreateGameRequest(game_id="g"))
    assert client.move(pb.MoveRequest(game_id="g", player=1, row=0, col=0)).version == 2
    taken = pb.MoveRequest(game_id="g", player=2, row=0, col=0)
    assert refusal(lambda: client.move(taken)) == (Code.FAILED_PRECONDITION, "CELL_OCCUPIED")
    absent = pb.WatchGameRequest(game_id="absent")
    assert refusal(lambda: next(client.watch_game(absent))) == (Code.NOT_FOUND, "GAME_NOT_FOUND")


def test_an_empty_request_and_an_empty_reply_arrive(client):
    game = client.create_game(pb.CreateGameRequest()).game
    assert game.size == 3
    assert client.delete_game(pb.DeleteGameRequest(game_id=game.game_id)) == pb.DeleteGameResponse()


def test_a_stream_is_live_and_ends_with_its_game(client):
    client.create_game(pb.CreateGameRequest(game_id="g"))
    stream = client.watch_game(pb.WatchGameRequest(game_id="g"))
    assert next(stream).update.value.version == 1
    pause = pb.Ruling(action=Oneof("pause", pb.Ruling.Pause()), note="tea")
    assert client.arbitrate(pb.ArbitrateRequest(game_id="g", ruling=pause)).game.paused
    assert next(stream).update.value.kind.value.ruling == pause
    for player in 1, 2:
        client.offer_draw(pb.OfferDrawRequest(game_id="g", player=player))
    assert [message.update.value.draw_offers for message in stream] == [[1], []]


def test_a_stream_says_why_it_is_cut(server, client):
    feed = client.watch_events(pb.WatchEventsRequest())
    assert next(feed).position == 0
    server.process.terminate()
    assert refusal(lambda: next(feed)) == (Code.UNAVAILABLE, "SHUTTING_DOWN")


def test_the_key_and_a_tokens_limits_hold(server, client):
    server.restart_with_key()
    watch = pb.WatchGameRequest(game_id="g")
    unknown = (Code.UNAUTHENTICATED, "CREDENTIALS_INVALID")
    assert refusal(lambda: client.create_game(pb.CreateGameRequest())) == unknown
    assert refusal(lambda: next(client.watch_game(watch))) == unknown

    key = {"authorization": f"Bearer {KEY}"}
    client.create_game(pb.CreateGameRequest(game_id="g"), headers=key)
    token = client.issue_token(pb.IssueTokenRequest(game_id="g"), headers=key).token
    headers = {"authorization": f"Bearer {token}"}
    assert next(client.watch_game(watch, headers=headers)).update.value.game_id == "g"
    # Packed, these are far below the limit.
    too_large = (Code.INVALID_ARGUMENT, "INVALID_FIELD")
    long_id = "g" * 20_000
    read, watch = pb.GetGameRequest(game_id=long_id), pb.WatchGameRequest(game_id=long_id)
    assert refusal(lambda: client.get_game(read, headers=headers)) == too_large
    assert refusal(lambda: next(client.watch_game(watch, headers=headers))) == too_large
