//! The cryptography behind every TLS connection.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, WantsVerifier,
};
use rustls_platform_verifier::BuilderVerifierExt;

use crate::text::read_source;

#[expect(
    deprecated,
    reason = "the other provider needs a long C build, for ciphers that we can spare"
)]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// Trusts the certificates in the file `ca`, or else those that the system trusts.
pub fn client(ca: Option<&Path>) -> Result<ClientConfig> {
    let builder = builder()?;
    let Some(path) = ca else {
        return Ok(builder.with_platform_verifier()?.with_no_client_auth());
    };
    let broken = || format!("{} holds a broken certificate", path.display());
    let listed: Vec<_> = CertificateDer::pem_slice_iter(read_source(path)?.text.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(broken)?;
    ensure!(!listed.is_empty(), "{} holds no PEM certificate", path.display());
    let mut roots = RootCertStore::empty();
    listed.iter().try_for_each(|it| roots.add(it.clone())).with_context(broken)?;
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
    let verifier = Arc::new(ListedCertificates { listed, chains });
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// For a client of plain HTTP, which need not spend time on the system's certificates.
pub fn unused() -> Result<ClientConfig> {
    Ok(builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    Ok(ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?)
}

/// Also trusts a server that shows a listed certificate itself. `openssl req -x509` marks one as
/// an authority's, which the usual check refuses in a server.
#[derive(Debug)]
struct ListedCertificates {
    listed: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for ListedCertificates {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // An expired certificate has an error of its own, which comes first.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.listed.contains(shown) =>
            {
                verify_server_name(&shown.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
