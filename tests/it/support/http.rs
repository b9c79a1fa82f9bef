//! Calls over HTTP/1.1, in JSON unless a test says otherwise.

use http_body_util::BodyExt;
use hyper::{Request, Response, body::Incoming, http::request::Builder};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use tonic::body::Body;

use super::{PATIENCE, Server, streams::address, wire::whole};

pub fn rpc(method: &str) -> Builder {
    Request::post(format!("/tictactoe.v1.GameService/{method}"))
        .header("host", "localhost")
        .header("content-type", "application/json; charset=utf-8")
}

pub fn with(mut request: Builder, name: &'static str, value: &str) -> Builder {
    request.headers_mut().unwrap().insert(name, value.parse().unwrap());
    request
}

pub async fn send_body(server: &Server, request: Builder, body: Body) -> Response<Incoming> {
    let link = TokioIo::new(TcpStream::connect(address(server)).await.unwrap());
    let (mut sender, connection) = hyper::client::conn::http1::handshake(link).await.unwrap();
    tokio::spawn(connection);
    timeout(PATIENCE, sender.send_request(request.body(body).unwrap())).await.unwrap().unwrap()
}

pub async fn send(server: &Server, request: Builder, body: &str) -> Response<Incoming> {
    send_body(server, request, whole(body.into())).await
}

pub async fn read(response: Response<Incoming>) -> (u16, Value) {
    let status = response.status().as_u16();
    let body = response.into_body().collect().await.unwrap().to_bytes();
    (status, serde_json::from_slice(&body).unwrap())
}

pub async fn call(server: &Server, request: Builder, body: &str) -> (u16, Value) {
    read(send(server, request, body).await).await
}
