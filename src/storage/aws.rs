//! The user's AWS settings and credentials, found the way the AWS SDK finds them, and only when first needed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_types::service_config::ServiceConfigKey;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use tokio::sync::OnceCell;

use super::Access;
use super::bucket::Bucket;
use crate::error::{Kind, Result};

/// Credentials are renewed this long before they expire, so that none expires on its way.
const RENEWAL_MARGIN: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(super) struct Aws {
    pub access: Access,
    settings: Arc<Settings>,
    buckets: Mutex<HashMap<String, Arc<Bucket>>>,
}

impl Aws {
    pub fn new(access: Access) -> Self {
        let settings = Settings { unsigned: access.unsigned, config: OnceCell::new(), signer: OnceCell::new() };
        Self { access, settings: Arc::new(settings), buckets: Mutex::default() }
    }

    pub async fn config(&self) -> &SdkConfig {
        self.settings.config().await
    }

    pub fn bucket(&self, name: &str) -> Arc<Bucket> {
        let mut buckets = self.buckets.lock().unwrap_or_else(PoisonError::into_inner);
        buckets.entry(name.to_owned()).or_insert_with(|| Arc::new(Bucket::new(name, self.settings.clone()))).clone()
    }
}

/// The server that the user's settings put in the place of one of AWS's services.
pub(crate) fn endpoint(config: &SdkConfig, service: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let own = config.service_config().zip(key.ok()).and_then(|(services, key)| services.load_config(key));
    own.or_else(|| config.endpoint_url().map(str::to_owned))
}

#[derive(Debug)]
pub(super) struct Settings {
    unsigned: bool,
    config: OnceCell<SdkConfig>,
    signer: OnceCell<Option<AwsCredentialProvider>>,
}

impl Settings {
    async fn config(&self) -> &SdkConfig {
        let load = || {
            let client = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
            Box::pin(aws_config::defaults(BehaviorVersion::latest()).http_client(client.build_https()).load())
        };
        self.config.get_or_init(load).await
    }

    pub async fn region(&self) -> String {
        self.config().await.region().map_or("us-east-1", AsRef::as_ref).to_owned()
    }

    /// The S3-compatible server to use instead of AWS.
    pub async fn endpoint(&self) -> Option<String> {
        endpoint(self.config().await, "S3")
    }

    /// What signs requests; nothing if the user has no credentials. Credentials that are set up but broken are an error.
    pub async fn signer(&self) -> Result<Option<AwsCredentialProvider>> {
        let find = || async {
            let source = self.config().await.credentials_provider();
            let Some(source) = source.filter(|_| !self.unsigned) else { return Ok(None) };
            match source.provide_credentials().await {
                // object_store panics on text that cannot go in a header, such as a key pasted with its line break.
                Ok(first)
                    if [first.access_key_id(), first.session_token().unwrap_or_default()]
                        .concat()
                        .contains(char::is_control) =>
                {
                    Err(Kind::PermissionDenied
                        .error("the AWS access key or session token has a control character in it"))
                }
                Ok(first) => Ok(Some(Arc::new(Renewing { source, current: first.into() }) as _)),
                Err(CredentialsError::CredentialsNotLoaded(_)) => Ok(None),
                Err(error) => {
                    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                    Err(Kind::PermissionDenied
                        .error(format!("cannot load AWS credentials: {}", itertools::join(causes, ": ")))
                        .hint("sign in again, or pass --no-sign-request for a public bucket"))
                }
            }
        };
        self.signer.get_or_try_init(find).await.cloned()
    }
}

#[derive(Debug)]
struct Renewing {
    source: SharedCredentialsProvider,
    current: tokio::sync::Mutex<Credentials>,
}

#[async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if current.expiry().is_some_and(|expiry| expiry < SystemTime::now() + RENEWAL_MARGIN) {
            let renewed = self.source.provide_credentials().await;
            *current = renewed.map_err(|cause| object_store::Error::Generic { store: "S3", source: cause.into() })?;
        }
        Ok(Arc::new(AwsCredential {
            key_id: current.access_key_id().to_owned(),
            secret_key: current.secret_access_key().to_owned(),
            token: current.session_token().map(str::to_owned),
        }))
    }
}
