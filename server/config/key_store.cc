#include "server/config/key_store.h"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509.h>

#include <algorithm>
#include <vector>

#include "base/crypto.h"
#include "base/error.h"
#include "base/owned.h"
#include "server/config/properties.h"

namespace millrace::config {
namespace {

constexpr std::string_view kDruidPublicKey =
    "MFwwDQYJKoZIhvcNAQEBBQADSwAwSAJBAKHGwq7q2RmwuRgKxBypQHw0mYu4BQZ3eMsTrdK8E6igRcxsobUC7uT0SoxI"
    "jl1WveWniCASejoQtn/BY6hVKWsCAwEAAQ==";

using Bio = Owned<BIO, BIO_free>;
using Certificate = Owned<X509, X509_free>;
using KeyPair = Owned<EVP_PKEY, EVP_PKEY_free>;

// What is left in the thread's error queue would be blamed on its next TLS call.
struct ErrorQueueCleaner {
  ~ErrorQueueCleaner() { ERR_clear_error(); }
};

struct Store {
  std::vector<Certificate> certificates;
  KeyPair key;
};

Bio ReaderOf(std::string_view bytes) {
  return Bio(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

std::string TextOf(const Bio& writer) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(writer.get(), &data);
  return {data, static_cast<size_t>(size)};
}

// The password is taken by value since OpenSSL wants it writable; given none, it would prompt.
Store ParsePem(std::string_view text, const std::string& name, std::string password) {
  Store store;
  const Bio reader = ReaderOf(text);
  while (X509* certificate =
             PEM_read_bio_X509_AUX(reader.get(), nullptr, nullptr, password.data())) {
    store.certificates.emplace_back(certificate);
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) {
    Fail(ErrorKind::kInvalid, "{} holds a damaged certificate", name);
  }
  store.key.reset(PEM_read_bio_PrivateKey(ReaderOf(text).get(), nullptr, nullptr, password.data()));
  return store;
}

Store ParsePkcs12(std::string_view bytes, const std::string& name, const std::string& password) {
  const Owned<PKCS12, PKCS12_free> file(d2i_PKCS12_bio(ReaderOf(bytes).get(), nullptr));
  if (!file) Fail(ErrorKind::kInvalid, "{} is neither a PKCS12 nor a PEM file", name);
  EVP_PKEY* key = nullptr;
  X509* leaf = nullptr;
  STACK_OF(X509)* others = nullptr;
  if (PKCS12_parse(file.get(), password.c_str(), &key, &leaf, &others) != 1) {
    sk_X509_pop_free(others, X509_free);
    if (ERR_GET_REASON(ERR_peek_last_error()) == PKCS12_R_MAC_VERIFY_FAILURE) {
      Fail(ErrorKind::kInvalid, "the key store password does not open {}", name);
    }
    Fail(
        ErrorKind::kInvalid,
        "{0} cannot be decrypted; if it uses an old cipher such as RC2, convert it: openssl pkcs12 "
        "-legacy -in {0} -out store.pem",
        name);
  }
  Store store{.key = KeyPair(key)};
  if (leaf != nullptr) store.certificates.emplace_back(leaf);
  while (sk_X509_num(others) > 0) store.certificates.emplace_back(sk_X509_shift(others));
  sk_X509_free(others);
  return store;
}

Store ReadStore(const std::filesystem::path& path, const std::string& password) {
  const std::string name = path.string();
  const std::string content = ReadSmallFile(path);
  if (content.starts_with("\xfe\xed\xfe\xed") || content.starts_with("\xce\xce\xce\xce")) {
    Fail(ErrorKind::kInvalid,
         "{0} is in Java's own format (JKS); convert it, and name the new file: keytool "
         "-importkeystore -srckeystore {0} -destkeystore store.p12 -deststoretype PKCS12",
         name);
  }
  Store store = content.find("-----BEGIN ") != std::string::npos
                    ? ParsePem(content, name, password)
                    : ParsePkcs12(content, name, password);
  if (store.certificates.empty()) Fail(ErrorKind::kInvalid, "{} holds no certificate", name);
  return store;
}

std::string CertificatesAsPem(const Store& store) {
  const Bio writer(BIO_new(BIO_s_mem()));
  for (const Certificate& certificate : store.certificates) {
    if (PEM_write_bio_X509(writer.get(), certificate.get()) != 1) {
      Fail(ErrorKind::kInvalid, "a certificate cannot be written as PEM");
    }
  }
  return TextOf(writer);
}

// Empty if `text` is not Base64, apart from its spaces and line breaks.
std::string FromWrappedBase64(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '\r'; });
  return FromBase64(text).value_or("");
}

}  // namespace

std::string ReadTrustStore(const std::filesystem::path& path, const std::string& password) {
  const ErrorQueueCleaner cleaner;
  return CertificatesAsPem(ReadStore(path, password));
}

net::KeyAndCertificates ReadClientStore(const std::filesystem::path& path,
                                        const std::string& password) {
  const ErrorQueueCleaner cleaner;
  Store store = ReadStore(path, password);
  if (!store.key) {
    Fail(ErrorKind::kInvalid, "{} holds no private key that the key store password opens",
         path.string());
  }
  const auto leaf = std::ranges::find_if(store.certificates, [&](const Certificate& certificate) {
    return X509_check_private_key(certificate.get(), store.key.get()) == 1;
  });
  if (leaf == store.certificates.end()) {
    Fail(ErrorKind::kInvalid, "{} holds no certificate for its private key", path.string());
  }
  std::rotate(store.certificates.begin(), leaf, leaf + 1);
  const Bio writer(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_PrivateKey(writer.get(), store.key.get(), nullptr, nullptr, 0, nullptr,
                               nullptr) != 1) {
    Fail(ErrorKind::kInvalid, "the private key in {} cannot be written as PEM", path.string());
  }
  return {CertificatesAsPem(store), TextOf(writer)};
}

std::string DecryptDruidPassword(std::string_view encrypted, std::string_view public_key) {
  if (encrypted.empty()) return "";
  const ErrorQueueCleaner cleaner;
  const std::string key_bytes =
      FromWrappedBase64(std::string(public_key.empty() ? kDruidPublicKey : public_key));
  const KeyPair key(d2i_PUBKEY_bio(ReaderOf(key_bytes).get(), nullptr));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(key ? EVP_PKEY_CTX_new(key.get(), nullptr)
                                                           : nullptr);
  if (!context || EVP_PKEY_verify_recover_init(context.get()) != 1) {
    Fail(ErrorKind::kInvalid, "canal.instance.pwdPublicKey is not an RSA public key in Base64");
  }
  std::string block = FromWrappedBase64(std::string(encrypted));
  std::string password(EVP_PKEY_get_size(key.get()), '\0');
  size_t size = password.size();
  if (EVP_PKEY_verify_recover(context.get(), Bytes(password), &size, Bytes(block), block.size()) !=
      1) {
    Fail(ErrorKind::kInvalid,
         "canal.instance.pwdPublicKey does not decrypt the password; give the key that Druid "
         "printed with it, or turn canal.instance.enableDruid off for a plain password");
  }
  password.resize(size);
  return password;
}

}  // namespace millrace::config
