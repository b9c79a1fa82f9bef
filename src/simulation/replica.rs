//! The real server without its network: handlers, service and store, on a manual clock.

use std::{
    sync::{Arc, Mutex, atomic::Ordering},
    time::{Duration, Instant},
};

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::task::JoinHandle;

use super::faulty::{Faults, FaultyStore};
use crate::{
    auth::{ApiKey, Authenticator},
    engine::Time,
    grpc::Handlers,
    service::{Clock, Health, Service, ServiceOptions},
    store::{self, Location, Sharing, Store},
};

pub const API_KEY: &str = "a-key-for-the-simulation";

pub struct ManualClock(Mutex<(Time, Instant)>);

impl ManualClock {
    pub fn new(micros: i64) -> Self {
        Self(Mutex::new((Time(micros), Instant::now())))
    }

    /// Makes the time of day jump, as a system clock can. The monotonic time stays as it is.
    pub fn set(&self, micros: i64) {
        self.0.lock().unwrap().0 = Time(micros);
    }

    pub fn advance(&self, span: Duration) {
        let (time, instant) = &mut *self.0.lock().unwrap();
        *time = time.plus(span);
        *instant += span;
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Time {
        self.0.lock().unwrap().0
    }

    fn instant(&self) -> Instant {
        self.0.lock().unwrap().1
    }
}

pub struct Replica {
    pub handlers: Handlers,
    pub faults: Arc<Faults>,
    pub writer: JoinHandle<()>,
    pub store: Arc<dyn Store>,
}

impl Replica {
    /// Starts a replica without its chores. Those run only during a step that asks for them.
    pub async fn start(
        location: &Location,
        options: ServiceOptions,
        clock: Arc<ManualClock>,
    ) -> Self {
        let store = store::open(location, store::AccessMode::Write, &|_, _| ()).await.unwrap();
        let faults = Arc::<Faults>::default();
        let faulty = Arc::new(FaultyStore {
            store: store.clone(),
            faults: faults.clone(),
            clock: clock.clone(),
        });
        let (service, writer) = Service::new(faulty, options, clock);
        let writer = tokio::spawn(writer);
        let health = *service.health().wait_for(|&it| it != Health::Starting).await.unwrap();
        assert_eq!(health, Health::Serving);
        let key = ApiKey::new(&API_KEY.into(), Default::default()).unwrap();
        let access = Arc::new(Authenticator::new(vec![key]));
        Self { handlers: Handlers { service, authenticator: access }, faults, writer, store }
    }

    pub fn is_on_postgres(&self) -> bool {
        matches!(self.store.sharing(), Sharing::Shared { .. })
    }

    pub async fn stop(self) {
        self.handlers.service.stop();
        self.writer.await.unwrap();
        self.store.close().await;
    }

    /// Ends the writer with no last checkpoint.
    pub async fn crash(self) {
        self.faults.fails_all_commits.store(true, Ordering::SeqCst);
        self.stop().await;
    }
}

/// An empty PostgreSQL schema. A failed run leaves it behind, to be looked at.
pub struct TestSchema {
    server: String,
    name: String,
}

impl TestSchema {
    pub async fn create(server: &str) -> Self {
        let name = format!("simulation_{}", uuid::Uuid::now_v7().simple());
        let schema = Self { server: server.into(), name };
        schema.execute(format!("CREATE SCHEMA {}", schema.name)).await;
        schema
    }

    pub fn location(&self) -> Location {
        let Self { server, name } = self;
        let separator = if server.contains('?') { '&' } else { '?' };
        format!("{server}{separator}options=-csearch_path%3D{name}&application_name={name}")
            .parse()
            .unwrap()
    }

    pub async fn remove(self) {
        self.execute(format!("DROP SCHEMA {} CASCADE", self.name)).await;
    }

    async fn execute(&self, sql: String) {
        let mut link = PgConnection::connect(&self.server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut link).await.unwrap();
    }
}
