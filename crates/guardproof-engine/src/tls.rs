//! The cryptography behind every TLS connection.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::text::read_source;

#[expect(
    deprecated,
    reason = "the other provider needs a long C build, for ciphers that we can spare"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Trusts the certificates in the file `ca`, or else those that the system trusts.
pub(crate) fn client(ca: Option<&Path>) -> Result<ClientConfig> {
    let builder = builder()?;
    let Some(path) = ca else {
        return Ok(builder.with_platform_verifier()?.with_no_client_auth());
    };
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(read_source(path)?.text.as_bytes()) {
        let added = certificate.map_err(anyhow::Error::from).and_then(|it| Ok(roots.add(it)?));
        added.with_context(|| format!("{} holds a broken certificate", path.display()))?;
    }
    ensure!(!roots.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// For a client of plain HTTP, which need not spend time on the system's certificates.
pub(crate) fn unused() -> Result<ClientConfig> {
    Ok(builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    Ok(ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?)
}
