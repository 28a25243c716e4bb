//! The cryptography behind every TLS connection.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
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

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CertificateCheck {
    /// The connection is encrypted, to whoever answers.
    Nothing,
    Issuer,
    IssuerAndName,
}

/// Trusts the certificates in the file `ca`, or else those that the system trusts.
pub fn client(ca: Option<&Path>) -> Result<ClientConfig> {
    checking(ca, CertificateCheck::IssuerAndName)
}

/// As [`client`], for a protocol whose own tools check less.
pub fn checking(ca: Option<&Path>, check: CertificateCheck) -> Result<ClientConfig> {
    let with = |listed, chains| {
        let algorithms = provider().signature_verification_algorithms;
        let verifier = Arc::new(ListedCertificates { listed, chains, check, algorithms });
        Ok(builder()?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
    };
    let path = match ca {
        _ if check == CertificateCheck::Nothing => return with(Vec::new(), None),
        None => return Ok(builder()?.with_platform_verifier()?.with_no_client_auth()),
        Some(path) => path,
    };
    let broken = || format!("{} holds a broken certificate", path.display());
    let listed: Vec<_> = CertificateDer::pem_slice_iter(read_source(path)?.text.as_bytes())
        .collect::<Result<_, _>>()
        .with_context(broken)?;
    ensure!(!listed.is_empty(), "{} holds no PEM certificate", path.display());
    let mut roots = RootCertStore::empty();
    listed.iter().try_for_each(|it| roots.add(it.clone())).with_context(broken)?;
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
    with(listed, Some(chains))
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
    chains: Option<Arc<WebPkiServerVerifier>>,
    check: CertificateCheck,
    algorithms: WebPkiSupportedAlgorithms,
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
        let Some(chains) = &self.chains else { return Ok(ServerCertVerified::assertion()) };
        let verdict = match chains.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // An expired certificate has an error of its own, which comes first.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.listed.contains(shown) =>
            {
                verify_server_name(&shown.try_into()?, name)
                    .map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        };
        match verdict {
            // The name is checked last, so the issuer is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.check == CertificateCheck::Issuer => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, shown, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, shown, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
