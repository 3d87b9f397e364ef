#include "server/config/key_store.h"

#include <gtest/gtest.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/rsa.h>

#include <array>
#include <memory>

#include "server/config/configuration.h"
#include "tests/support/expect_error.h"
#include "tests/support/temp_folder.h"

namespace millrace::config {
namespace {

using testing::Fails;

// What `write` puts into a BIO.
std::string Written(const auto& write) {
  const std::shared_ptr<BIO> bio(BIO_new(BIO_s_mem()), BIO_free);
  EXPECT_EQ(write(bio.get()), 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string Base64(std::string_view bytes) {
  std::array<unsigned char, 512> text{};
  return {text.begin(), text.begin() + EVP_EncodeBlock(text.data(), Bytes(bytes),
                                                       static_cast<int>(bytes.size()))};
}

// A new key, of the size that Druid uses, and a certificate for it.
struct Identity {
  Identity() {
    X509_gmtime_adj(X509_getm_notBefore(certificate.get()), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 60);
    X509_set_pubkey(certificate.get(), key.get());
    X509_sign(certificate.get(), key.get(), EVP_sha256());
  }
  std::string CertificatePem() const {
    return Written([&](BIO* out) { return PEM_write_bio_X509(out, certificate.get()); });
  }
  std::string KeyPem(const char* password = nullptr) const {
    return Written([&](BIO* out) {
      return PEM_write_bio_PrivateKey(out, key.get(), password ? EVP_aes_128_cbc() : nullptr,
                                      nullptr, 0, nullptr, const_cast<char*>(password));
    });
  }
  std::string PublicKey() const {
    return Base64(Written([&](BIO* out) { return i2d_PUBKEY_bio(out, key.get()); }));
  }
  std::string Encrypt(std::string_view password) const {
    const std::shared_ptr<EVP_PKEY_CTX> context(EVP_PKEY_CTX_new(key.get(), nullptr),
                                                EVP_PKEY_CTX_free);
    std::string block(64, '\0');
    size_t size = block.size();
    EVP_PKEY_sign_init(context.get());
    EVP_PKEY_sign(context.get(), reinterpret_cast<unsigned char*>(block.data()), &size,
                  Bytes(password), password.size());
    return Base64(block);
  }

  std::shared_ptr<EVP_PKEY> key{EVP_RSA_gen(512), EVP_PKEY_free};
  std::shared_ptr<X509> certificate{X509_new(), X509_free};
};

class KeyStore : public ::testing::Test {
 protected:
  std::filesystem::path Save(const std::string& name, const std::string& content) const {
    ReplaceFile(folder_.path() / name, content);
    return folder_.path() / name;
  }
  // The authority's certificate, and the key and certificate of `owner` if there is one.
  std::string Pkcs12(const Identity* owner) const {
    STACK_OF(X509)* chain = sk_X509_new_null();
    sk_X509_push(chain, authority_.certificate.get());
    const std::shared_ptr<PKCS12> store(
        PKCS12_create("pässword", nullptr, owner ? owner->key.get() : nullptr,
                      owner ? owner->certificate.get() : nullptr, chain, 0, 0, 0, 0, 0),
        PKCS12_free);
    sk_X509_free(chain);
    return Written([&](BIO* out) { return i2d_PKCS12_bio(out, store.get()); });
  }
  MysqlSettings Load(const std::string& properties) const {
    Save("canal.properties", properties);
    return Configuration(folder_.path(), {}, {}).LoadDestination("example").settings.source;
  }

  testing::TempFolder folder_;
  Identity authority_;
  Identity client_;
};

TEST_F(KeyStore, Pkcs12BecomesPem) {
  Save("trust store.p12", Pkcs12(nullptr));
  Save("client.p12", Pkcs12(&client_));
  const TlsSettings tls = Load(R"(
      canal.instance.master.sslMode = VERIFY_IDENTITY
      canal.instance.master.trustCertificateKeyStoreType = PKCS12
      canal.instance.master.trustCertificateKeyStoreUrl = file:../conf/trust%20store.p12
      canal.instance.master.trustCertificateKeyStorePassword = pässword
      canal.instance.master.clientCertificateKeyStorePassword = pässword
      canal.instance.master.clientCertificateKeyStoreUrl = file://)" +
                               (folder_.path() / "client.p12").string())
                              .tls;
  EXPECT_EQ(tls.mode, TlsMode::kVerifyIdentity);
  EXPECT_EQ(tls.trusted_certificates.Get(), authority_.CertificatePem());
  EXPECT_EQ(tls.identity.Get().certificates,
            client_.CertificatePem() + authority_.CertificatePem());
  EXPECT_EQ(tls.identity.Get().key, client_.KeyPem());
}

TEST_F(KeyStore, PemMayComeInAnyOrder) {
  const auto path = Save("client.pem", authority_.CertificatePem() + client_.KeyPem("open") +
                                           client_.CertificatePem());
  const net::KeyAndCertificates identity = ReadClientStore(path, "open");
  EXPECT_EQ(identity.certificates, client_.CertificatePem() + authority_.CertificatePem());
  EXPECT_EQ(identity.key, client_.KeyPem());
  EXPECT_THAT([&] { ReadClientStore(path, ""); }, Fails(ErrorKind::kInvalid, "no private key"));
}

TEST_F(KeyStore, ACaInASourceUrlIsVerified) {
  const std::string pem = authority_.CertificatePem();
  const TlsSettings tls = ParseSourceUrl("mysql://me@db?ssl-ca=" + Save("ca", pem).string()).tls;
  EXPECT_EQ(tls.mode, TlsMode::kVerifyCa);
  EXPECT_EQ(tls.trusted_certificates.Get(), pem);
}

TEST_F(KeyStore, EachFaultIsNamed) {
  const std::string pem = authority_.CertificatePem();
  const Variables cases = {{"keytool -importkeystore", "\xfe\xed\xfe\xed"},
                           {"neither a PKCS12 nor a PEM", ""},
                           {"password does not open", Pkcs12(&client_)},
                           {"damaged certificate", pem + pem.substr(0, 100)},
                           {"holds no certificate", client_.KeyPem()},
                           {"no certificate for its private key", pem + client_.KeyPem()}};
  for (const auto& fault : cases) {
    EXPECT_THAT([&] { ReadClientStore(Save("store", fault.second), "wrong"); },
                Fails(ErrorKind::kInvalid, fault.first));
  }
  EXPECT_THAT(
      [&] {
        Load(
            "canal.instance.master.sslMode=VERIFY_CA\n"
            "canal.instance.master.trustCertificateKeyStoreUrl=https://ca.invalid/ca.p12");
      },
      Fails(ErrorKind::kInvalid, "local file"));
}

TEST_F(KeyStore, DruidPasswordsAreDecrypted) {
  const std::string encrypted =
      "canal.instance.enableDruid=true\ncanal.instance.dbPassword=" + client_.Encrypt("密码 1") +
      "\ncanal.instance.pwdPublicKey=";
  EXPECT_EQ(Load(encrypted + client_.PublicKey()).password.Get(), "密码 1");
  EXPECT_THAT([&] { Load(encrypted + authority_.PublicKey()); },
              Fails(ErrorKind::kInvalid, "does not decrypt"));
  EXPECT_THAT([&] { Load(encrypted + "retl"); },
              Fails(ErrorKind::kInvalid, "not an RSA public key"));
}

}  // namespace
}  // namespace millrace::config
