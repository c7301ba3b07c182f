#include <atomic>

#include <sys/stat.h>

#include "support/http_server.hpp"
#include "support/storage_test.hpp"

namespace toolkit::test {
namespace {

class RemoteContents : public Storage {
 protected:
  /// Gives the file other last bytes, and the size and the time that it had.
  void alter_secretly(const std::string& file) const {
    const fs::file_time_type time = fs::last_write_time(scratch / file);
    std::string bytes = read(file);
    for (size_t at = bytes.size() - 40; at < bytes.size(); ++at) bytes[at] ^= '\xFF';
    scratch.write(file, bytes);
    fs::last_write_time(scratch / file, time);
  }

  /// Predicts for the folder or file on the server, and by its address, and compares the overlays.
  void expect_fetched_as_it_is(const std::string& path, const std::string& address) const {
    for (const char* out : {"near", "far"}) fs::remove_all(scratch / out);
    const std::string flags = "--checkpoint net --overlay --out ";
    succeed("predict", words(flags + "near server/bucket/" + path));
    succeed_with("predict", flags + "far " + address);
    ASSERT_THAT(listing("near/overlays"), Not(IsEmpty()));
    ASSERT_EQ(listing("far/overlays"), listing("near/overlays"));
    for (const std::string& name : listing("near/overlays"))
      EXPECT_TRUE(read("far/overlays/" + name) == read("near/overlays/" + name)) << address;
  }

  void train_network() const {
    succeed("train", words(upload_data() + "--data server/bucket/data --max-steps 0 --out net"));
  }
};

class RemoteContentsOnWebDav : public RemoteContents {
 protected:
  bool wants_s3() const override { return false; }
};

TEST_F(RemoteContentsOnWebDav, AnInputOfTheSameSizeAndTimeIsFetchedAgain) {
  train_network();
  for (const std::string path : {"data/val/images", "data/val/images/4.ppm"}) {
    expect_fetched_as_it_is(path, "@/" + path);
    alter_secretly("server/bucket/data/val/images/4.ppm");
    expect_fetched_as_it_is(path, "@/" + path);
  }
  EXPECT_THAT(listing("."), Not(Contains(HasSubstr("toolkit-out"))));
}

TEST_F(RemoteContents, WhereTheServerHasChecksumsOnlyWhatChangedIsFetched) {
  if (!has_s3) GTEST_SKIP() << "this rclone is too old to serve S3";
  train_network();
  const auto inodes = [&] {
    std::map<std::string, ino_t> found;
    for (const fs::path& file : fs::recursive_directory_iterator(scratch / "cache")) {
      if (struct stat status{}; file.extension() == ".ppm" && stat(file.c_str(), &status) == 0)
        found[file.filename()] = status.st_ino;
    }
    return found;
  };
  expect_fetched_as_it_is("data/val/images", "@/data/val/images");
  const auto before = inodes();
  alter_secretly("server/bucket/data/val/images/4.ppm");
  expect_fetched_as_it_is("data/val/images", "@/data/val/images");
  EXPECT_NE(inodes().at("4.ppm"), before.at("4.ppm"));
  EXPECT_EQ(inodes().at("5.ppm"), before.at("5.ppm"));
}

TEST_F(RemoteContentsOnWebDav, AResultOfTheSameSizeIsSent) {
  const std::string network = upload_data() + "--data server/bucket/data --max-steps 0 ";
  Strings sent;
  for (const std::string seed : {"1", "2"}) {
    succeed("train", words(fmt::format("{0}--seed {1} --out net{1}", network, seed)));
    succeed_with("export", "--out @/net.onnx --checkpoint net" + seed);
    sent.push_back(read("server/bucket/net.onnx"));
  }
  EXPECT_EQ(sent[0].size(), sent[1].size());
  EXPECT_TRUE(sent[0] != sent[1]);
}

TEST_F(RemoteContentsOnWebDav, AResumedRunSendsFilesThatDifferOnlyInTheirContents) {
  succeed_with("train", "--plugin tiny --out @/run");
  alter_secretly("server/bucket/run/best.safetensors");
  succeed_with("train", "--resume @/run");
  EXPECT_TRUE(read("server/bucket/run/best.safetensors") == read(local + "/run/best.safetensors"));
}

TEST_F(RemoteContentsOnWebDav, AShardThatWasDamagedOnTheServerIsPackedAgain) {
  upload_data();
  const std::string pack = "pack server/bucket/data --out @/shards --json";
  succeed_with("data", pack);
  const std::string shard = "server/bucket/shards/" + listing("server/bucket/shards").back();
  ASSERT_THAT(shard, ::testing::EndsWith(".tar"));
  const std::string sound = read(shard);
  alter_secretly(shard);
  EXPECT_EQ(succeed_with("data", pack).json()["written"], true);
  EXPECT_TRUE(read(shard) == sound);
}

/// The bucket, behind a proxy that can make it answer as one under KMS does, and damage files.
class ProxiedBucket : public RemoteContents {
 protected:
  void SetUp() override {
    RemoteContents::SetUp();
    if (!has_s3) GTEST_SKIP() << "this rclone is too old to serve S3";
    proxy_.emplace([this](const HttpRequest& request) { return relay(request); });
    variables.insert(variables.begin(), "RCLONE_S3_ENDPOINT=" + proxy_->url());
    std::erase(variables, "AWS_ENDPOINT_URL=" + url);
  }

  std::atomic<bool> under_kms = false;
  std::atomic<bool> damages_uploads = false;
  std::atomic<bool> damages_downloads = false;

 private:
  std::string relay(HttpRequest request) const {
    if (damages_uploads && !request.body.empty()) request.body.back() ^= 1;
    std::string answer = HttpServer::forward(request, std::stoi(url.substr(url.rfind(':') + 1)));
    const bool is_object = request.path.find(".ppm") != std::string::npos;
    if (damages_downloads && request.method == "GET" && is_object) answer.back() ^= 1;
    if (!under_kms) return answer;
    // Such an ETag has the form of an MD5, but is none.
    const std::string lower = lowercase(answer);
    for (const std::string_view lead : {"etag: \"", "<etag>&#34;"}) {
      for (size_t at = 0; (at = lower.find(lead, at)) != std::string::npos; at += lead.size()) {
        const auto digits = answer.begin() + static_cast<std::ptrdiff_t>(at + lead.size());
        std::reverse(digits, digits + 32);
      }
    }
    return answer.insert(answer.find("\r\n") + 2, "x-amz-server-side-encryption: aws:kms\r\n");
  }

  std::optional<HttpServer> proxy_;
};

TEST_F(ProxiedBucket, UnderKmsTransfersWorkAndADamagedUploadIsNoticed) {
  under_kms = true;
  succeed_with("train", upload_data() + "--data @/data --max-steps 1 --out @/run");
  expect_same_weights("server/bucket/run", local + "/run");
  succeed_with("export", "--checkpoint @/run --out @/net.onnx");
  EXPECT_TRUE(exists("server/bucket/net.onnx"));

  damages_uploads = true;
  const Outcome failed = run("export", words("--checkpoint @/run --out @/other.onnx"), variables);
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, AllOf(HasSubstr("BadDigest"), HasSubstr("the results are in")));
}

TEST_F(ProxiedBucket, WithoutKmsADamagedDownloadIsNoticed) {
  upload_data();
  damages_downloads = true;
  const Outcome failed = run("data", words("check @/data"), variables);
  EXPECT_EQ(failed.status, 1);
  EXPECT_THAT(failed.err, HasSubstr("corrupted on transfer"));
}

}  // namespace
}  // namespace toolkit::test
