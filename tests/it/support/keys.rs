//! A server with a key file, and calls with any credential.

use std::{fs, path::PathBuf};

use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::Value;
use tonic::transport::Channel;

use super::{Client, Database, Server, eventually, proto::IssueTokenRequest, signed, wire::*};

pub const ADMIN: &str = "the-admin-key-0123456789";
pub const PLAY: &str = "the-play-key-0123456789";
pub const READ: &str = "the-read-key-0123456789";
/// It has no name and no role.
pub const PLAIN: &str = "the-plain-key-0123456789";

pub struct KeyedServer {
    pub server: Server,
    pub channel: Channel,
    pub client: Client,
    file: PathBuf,
}

impl KeyedServer {
    /// Serves with the four keys above. The first in the file can only read.
    pub async fn with_each_role(database: &Database, flags: &[&str]) -> Self {
        let lines = [
            &format!("{READ} role=read name=feed"),
            &format!("{PLAY} name=web role=play"),
            &format!("{ADMIN} name=ops role=admin"),
            PLAIN,
        ];
        Self::start(database, "keys", &lines, flags).await
    }

    pub async fn start(database: &Database, file: &str, lines: &[&str], flags: &[&str]) -> Self {
        let file = database.folder.path().join(file);
        fs::write(&file, lines.join("\n")).unwrap();
        let flags = [&["--api-key-file", file.to_str().unwrap()], flags].concat();
        let server = Server::start(database, &flags).await;
        let channel = server.channel().await;
        Self { server, client: Client::new(channel.clone()), channel, file }
    }

    pub async fn reload(&self, lines: &[&str]) {
        self.reload_until(lines, "reloaded the API keys").await;
    }

    /// Rewrites the key file, and waits for the server to log these words once more.
    pub async fn reload_until(&self, lines: &[&str], words: &str) {
        let count = || self.server.log().matches(words).count();
        let before = count();
        fs::write(&self.file, lines.join("\n")).unwrap();
        self.server.signal("HUP");
        eventually(words, async || (count() > before).then_some(())).await;
    }

    /// Calls an RPC over gRPC, with a request that is given as JSON. Returns its reason, or `OK`.
    pub async fn call(&self, secret: &str, method: &str, request: Value) -> String {
        outcome(&self.channel, method, Some(secret), framed(&message(method, request))).await
    }

    pub async fn token(&self, secret: &str, request: Value) -> String {
        let request: IssueTokenRequest = message("IssueToken", request).transcode_to().unwrap();
        self.client.clone().issue_token(signed(secret, request)).await.unwrap().into_inner().token
    }
}

/// Every RPC of the referee.
pub fn methods() -> Vec<MethodDescriptor> {
    let pool = DescriptorPool::decode(&tonic::include_file_descriptor_set!("descriptors")[..]);
    let service = pool.unwrap().get_service_by_name("tictactoe.v1.GameService").unwrap();
    service.methods().collect()
}

fn message(method: &str, request: Value) -> DynamicMessage {
    let method = methods().into_iter().find(|known| known.name() == method).unwrap();
    DynamicMessage::deserialize(method.input(), request).unwrap()
}
