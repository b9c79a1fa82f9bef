//! The table of RPCs: what each is, and who may call it.

use anyhow::Context;
use prost_reflect::{DescriptorPool, MethodDescriptor};

use crate::proto::{DESCRIPTORS, game_service_server::SERVICE_NAME};

pub(crate) struct Method {
    /// The only labels that metrics get, whatever paths callers make up.
    pub name: &'static str,
    pub descriptor: MethodDescriptor,
    pub(super) needs: Right,
}

#[derive(Clone, Copy)]
pub(super) enum Right {
    Watch,
    Play,
    /// To look at many games at once.
    Survey,
    /// Only the API key has this.
    Manage,
}

/// As the proto lists them.
pub(super) fn all() -> anyhow::Result<Vec<Method>> {
    let service = DescriptorPool::decode(DESCRIPTORS)?.get_service_by_name(SERVICE_NAME);
    let method = |descriptor: MethodDescriptor| {
        let name = descriptor.name().to_owned().leak();
        Method { name, descriptor, needs: right_for(name) }
    };
    Ok(service.context("the proto has no service")?.methods().map(method).collect())
}

/// A new RPC is closed to tokens until it is listed.
fn right_for(method: &str) -> Right {
    match method {
        "GetGame" | "ListEvents" | "WatchGame" => Right::Watch,
        "Move" | "Resign" | "OfferDraw" => Right::Play,
        "ListGames" | "WatchEvents" => Right::Survey,
        _ => Right::Manage,
    }
}
