//! The table of RPCs: what each is, and who may call it.

use anyhow::Context;
use prost_reflect::{DescriptorPool, MethodDescriptor};

use crate::{
    auth::Permission,
    proto::{DESCRIPTORS, game_service_server::SERVICE_NAME},
};

/// One of the referee's RPCs.
pub(crate) struct Method {
    /// The name in the proto. Metrics use it as a label, so made-up paths cannot add labels.
    pub name: &'static str,
    pub descriptor: MethodDescriptor,
    pub(super) permission: Permission,
}

/// Reads the referee's RPCs from the proto's descriptors.
pub(super) fn all() -> anyhow::Result<Vec<Method>> {
    let service = DescriptorPool::decode(DESCRIPTORS)?.get_service_by_name(SERVICE_NAME);
    let method = |descriptor: MethodDescriptor| {
        let name = descriptor.name().to_owned().leak();
        Method { name, descriptor, permission: Permission::required_by(name) }
    };
    Ok(service.context("the proto has no service")?.methods().map(method).collect())
}
