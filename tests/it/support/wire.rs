//! Calls below the generated client: any method, any credential, any bytes.

use std::convert::Infallible;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tonic::{Status, body::Body, transport::Channel};
use tonic_types::StatusExt;
use tower::ServiceExt;

use super::{Server, streams::address};

pub fn prefix(length: usize) -> Vec<u8> {
    [&[0][..], &u32::try_from(length).unwrap().to_be_bytes()].concat()
}

pub fn framed(message: &impl prost::Message) -> Body {
    whole([prefix(message.encoded_len()), message.encode_to_vec()].concat())
}

pub fn whole(bytes: Vec<u8>) -> Body {
    Body::new(http_body_util::Full::new(Bytes::from(bytes)))
}

/// These bytes, and then silence.
pub fn stalled(bytes: Vec<u8>) -> Body {
    let first = Ok::<_, Infallible>(Frame::data(Bytes::from(bytes)));
    Body::new(StreamBody::new(stream::iter([first]).chain(stream::pending())))
}

/// The `ErrorInfo` reason of a call to `GameService`, or `OK` if it began to reply.
pub async fn outcome(channel: &Channel, method: &str, secret: Option<&str>, body: Body) -> String {
    let mut request = hyper::Request::post(format!("/tictactoe.v1.GameService/{method}"))
        .header("content-type", "application/grpc");
    if let Some(secret) = secret {
        request = request.header("authorization", format!("Bearer {secret}"));
    }
    let response = channel.clone().oneshot(request.body(body).unwrap()).await.unwrap();
    let Some(status) = Status::from_header_map(response.headers()) else { return "OK".into() };
    assert!(secret.is_none_or(|it| it.is_empty() || !status.message().contains(it)));
    status.get_details_error_info().map_or_else(|| format!("{status:?}"), |info| info.reason)
}

/// The whole HTTP response, or nothing if the server hung up.
pub async fn fetch(server: &Server, path: &str) -> String {
    let mut link = TcpStream::connect(address(server)).await.unwrap();
    let mut page = String::new();
    let request = format!("GET {path} HTTP/1.0\r\nhost: localhost\r\n\r\n");
    let _ = link.write_all(request.as_bytes()).await;
    let _ = link.read_to_string(&mut page).await;
    page
}
