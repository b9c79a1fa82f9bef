//! gRPC's standard health and reflection services, which need no credential.

use std::{convert::Infallible, mem, sync::Arc};

use bytes::Bytes;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::{Request, Response};
use prost_reflect::{DescriptorPool, MethodDescriptor};
use tokio::sync::mpsc::unbounded_channel;
use tonic::{Status, body::Body, codec::CompressionEncoding::Gzip};
use tonic_health::pb::health_server::Health;
use tonic_reflection::{pb, server::Builder};
use tower::{Service as _, util::BoxCloneSyncService};

use super::{
    health::HealthHandlers,
    messages::{decode, streaming, unary},
    request_reader::{BodyFormat, MAX_SMALL_REQUEST_BYTES, RequestReader},
};
use crate::{fairness::ActiveCall, proto, service::Service};

/// The memory that a reflection call holds. tonic prepares two replies ahead of their reader, and
/// each can be a whole proto file.
const REFLECTION_CALL_BYTES: usize = 48 << 10;

const STANDARD_DESCRIPTORS: [&[u8]; 3] = [
    tonic_health::pb::FILE_DESCRIPTOR_SET,
    pb::v1::FILE_DESCRIPTOR_SET,
    pb::v1alpha::FILE_DESCRIPTOR_SET,
];

/// The health service, and tonic's reflection servers.
pub(super) struct StandardServices {
    /// Each RPC, with its path.
    methods: Vec<(String, MethodDescriptor)>,
    health: HealthHandlers,
    reflection_v1: ReflectionServer,
    reflection_v1alpha: ReflectionServer,
}

type ReflectionServer = BoxCloneSyncService<Request<Body>, Response<Body>, Infallible>;

impl StandardServices {
    pub fn new(service: Service) -> anyhow::Result<Self> {
        let v1 = reflection_builder().build_v1()?.accept_compressed(Gzip);
        let v1alpha = reflection_builder().build_v1alpha()?.accept_compressed(Gzip);
        let mut methods = Vec::new();
        for descriptors in STANDARD_DESCRIPTORS {
            for service in DescriptorPool::decode(descriptors)?.services() {
                for method in service.methods() {
                    methods.push((format!("/{}/{}", service.full_name(), method.name()), method));
                }
            }
        }
        Ok(Self {
            methods,
            health: HealthHandlers::new(service),
            reflection_v1: BoxCloneSyncService::new(
                v1.max_decoding_message_size(MAX_SMALL_REQUEST_BYTES),
            ),
            reflection_v1alpha: BoxCloneSyncService::new(
                v1alpha.max_decoding_message_size(MAX_SMALL_REQUEST_BYTES),
            ),
        })
    }

    /// The RPC that a path such as `/grpc.health.v1.Health/Check` names.
    pub fn method(&self, path: &str) -> Option<&MethodDescriptor> {
        let (_, method) = self.methods.iter().find(|(known, _)| known == path)?;
        Some(method)
    }

    /// Answers any call that is not for the referee. Reflection takes only framed protobuf.
    pub async fn call(
        &self,
        request: &mut Request<Body>,
        call: &Arc<ActiveCall>,
        request_reader: &RequestReader,
        format: BodyFormat,
    ) -> Result<Response<Body>, Status> {
        let unknown = || Status::unimplemented("no such method: list them by reflection");
        let method = self.method(request.uri().path()).ok_or_else(unknown)?;
        match method.full_name() {
            "grpc.health.v1.Health.Check" => {
                let message = request_reader.read_protobuf(method, request, format, call).await?;
                Ok(unary(self.health.check(decode(request, message)?).await?))
            }
            "grpc.health.v1.Health.Watch" => {
                let message = request_reader.read_protobuf(method, request, format, call).await?;
                Ok(streaming(self.health.watch(decode(request, message)?).await?))
            }
            "grpc.reflection.v1.ServerReflection.ServerReflectionInfo" => {
                Ok(reflect(self.reflection_v1.clone(), request, call).await)
            }
            "grpc.reflection.v1alpha.ServerReflection.ServerReflectionInfo" => {
                Ok(reflect(self.reflection_v1alpha.clone(), request, call).await)
            }
            _ => Err(unknown()),
        }
    }
}

async fn reflect(
    mut server: ReflectionServer,
    request: &mut Request<Body>,
    call: &Arc<ActiveCall>,
) -> Response<Body> {
    // The server is always ready, so it needs no `poll_ready`.
    let Ok(response) = server.call(mem::take(request).map(|body| read_ahead(body, call))).await;
    response
}

/// Reads reflection's stream of requests as it arrives, and counts its bytes against the call. If
/// the client read no replies, the requests would otherwise pile up uncounted in HTTP/2's buffers.
fn read_ahead(mut body: Body, call: &Arc<ActiveCall>) -> Body {
    let (sender, mut frames) = unbounded_channel();
    let mut buffered_bytes = REFLECTION_CALL_BYTES;
    call.set_buffered_bytes(buffered_bytes);
    let counted_call = call.clone();
    let reading = async move {
        while let Some(Ok(frame)) = body.frame().await {
            buffered_bytes += size_of_val(&frame) + frame.data_ref().map_or(0, Bytes::len);
            counted_call.set_buffered_bytes(buffered_bytes);
            // Copied, because a frame keeps alive the whole buffer that it was read into.
            let frame = frame.map_data(|bytes| Bytes::copy_from_slice(&bytes));
            if sender.send(Ok::<_, Infallible>(frame)).is_err() {
                return;
            }
        }
    };
    call.spawn(reading).detach();
    Body::new(StreamBody::new(stream::poll_fn(move |context| frames.poll_recv(context))))
}

fn reflection_builder() -> Builder<'static> {
    Builder::configure()
        .include_reflection_service(false)
        .register_encoded_file_descriptor_set(pb::v1::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(pb::v1alpha::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .register_encoded_file_descriptor_set(tonic_types::pb::FILE_DESCRIPTOR_SET)
}
