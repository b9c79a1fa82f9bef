//! The table of RPCs: what each is, and who may call it.

use anyhow::Context;
use prost_reflect::{DescriptorPool, MethodDescriptor};

use crate::{
    auth::Permission,
    proto::{DESCRIPTORS, game_service_server::SERVICE_NAME},
};

pub(crate) struct Method {
    /// The only labels that metrics get, whatever paths callers make up.
    pub name: &'static str,
    pub descriptor: MethodDescriptor,
    pub(super) permission: Permission,
}

/// As the proto lists them.
pub(super) fn all() -> anyhow::Result<Vec<Method>> {
    let service = DescriptorPool::decode(DESCRIPTORS)?.get_service_by_name(SERVICE_NAME);
    let method = |descriptor: MethodDescriptor| {
        let name = descriptor.name().to_owned().leak();
        Method { name, descriptor, permission: Permission::required_by(name) }
    };
    Ok(service.context("the proto has no service")?.methods().map(method).collect())
}
