//! The checks of a credential that need the request: whether a token covers the game that it names,
//! and whether the caller may issue the token that it asks for.

use std::time::Duration;

use tonic::Request;

use super::from_proto;
use crate::{
    auth::{AuthError, Role, TokenClaims, TokenScope, VerifiedCredential},
    engine::Time,
    proto::IssueTokenRequest,
    service::{Result, Service},
};

const DEFAULT_TOKEN_TTL: Duration = Duration::from_secs(24 * 3600);
const MAX_TOKEN_TTL: Duration = Duration::from_secs(30 * 24 * 3600);

/// The credential that the router has put in a request's extensions. It leaves a key out where
/// every key has the same result, and that call then runs as on a server with no key.
pub(super) fn credential_of<T>(request: &Request<T>) -> &VerifiedCredential {
    request.extensions().get().unwrap_or(&VerifiedCredential::Open)
}

/// Checks that the caller's token, if any, covers this game, and the seat that the call acts for.
/// Returns the service as it acts on that caller's behalf.
pub(super) async fn authorize<T: Sync>(
    service: &Service,
    request: &Request<T>,
    game_id: &str,
    seat: Option<i32>,
) -> Result<Service> {
    let Some(TokenClaims { scope, .. }) = credential_of(request).claims() else {
        return Ok(service.clone());
    };
    scope.check_game(game_id, seat)?;
    if let Some(labels) = scope.round() {
        // Boxed, so that the future of a move stays small.
        Box::pin(service.check_in_round(game_id, labels)).await?;
    }
    Ok(service.on_behalf_of(scope.principal()))
}

/// The scope of the token that a caller asks for, and when it is to expire. A game must exist to
/// get one, while a round's games can come later.
pub(super) async fn plan_token(
    service: &Service,
    call: &Request<IssueTokenRequest>,
) -> Result<(TokenScope, Time)> {
    let issuer = credential_of(call);
    let request = call.get_ref();
    let is_for_round = !request.labels.is_empty() || !request.arbiter.is_empty();
    if issuer.claims().is_some() && (is_for_round || request.player.is_none()) {
        return Err(AuthError::NotPermitted("an arbiter can issue only tokens for seats").into());
    }
    if !request.arbiter.is_empty() {
        issuer.check_role(Role::Admin)?;
    }
    let service = authorize(service, call, &request.game_id, None).await?;

    let ttl = from_proto::bounded_duration("ttl", request.ttl, DEFAULT_TOKEN_TTL, MAX_TOKEN_TTL)?;
    let mut until = service.now().plus(ttl);
    if let Some(claims) = issuer.claims() {
        until = until.min(claims.expire_time());
    }
    if is_for_round {
        return Ok((from_proto::round_scope(request)?, until));
    }
    let id = from_proto::game_id(&request.game_id)?;
    let player = request.player.map(from_proto::player).transpose()?;
    let token = service.describe_token(id.clone(), player).await?;
    Ok((TokenScope::for_game(&id, token), until))
}
