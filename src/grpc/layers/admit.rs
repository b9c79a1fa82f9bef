//! Checks the credential, and passes a token's grant on to the handler.

use std::sync::Arc;

use futures_util::future::{Either, ok};
use tonic::{Status, codegen::http::header::AUTHORIZATION};
use tower::{Layer, layer::layer_fn, service_fn};

use super::{Request, Rpc, method_of};
use crate::{grpc::access::Access, service::Service};

pub(in crate::grpc) fn layer<S: Rpc>(
    access: Arc<Access>,
    service: Service,
) -> impl Layer<S, Service: Rpc> {
    layer_fn(move |mut inner: S| {
        let (access, service) = (access.clone(), service.clone());
        service_fn(move |mut request: Request| {
            let authorization = request.headers().get(AUTHORIZATION).map(|value| value.as_bytes());
            match access.admit(method_of(&request), authorization, || service.now()) {
                Ok(Some(grant)) => _ = request.extensions_mut().insert(grant),
                Ok(None) => {}
                Err(error) => return Either::Left(ok(Status::from(error).into_http())),
            }
            Either::Right(inner.call(request))
        })
    })
}
