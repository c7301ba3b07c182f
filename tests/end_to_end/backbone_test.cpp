#include <atomic>
#include <thread>

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/command_test.hpp"

namespace toolkit::test {
namespace {

/// Answers each path with a prepared HTTP response, on loopback.
class FakeHub {
 public:
  FakeHub(std::initializer_list<std::pair<const std::string, std::string>> responses)
      : responses_(responses) {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t length = sizeof(address);
    if (bind(socket_, generic, length) != 0 || listen(socket_, 4) != 0 ||
        getsockname(socket_, generic, &length) != 0) {
      throw Failure("cannot listen on loopback");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this] { serve(); });
  }
  FakeHub(const FakeHub&) = delete;
  FakeHub& operator=(const FakeHub&) = delete;
  ~FakeHub() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  static std::string file(const std::string& body, size_t promised_extra = 0) {
    return fmt::format("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{}",
                       body.size() + promised_extra, body);
  }
  Strings online() const {
    return {fmt::format("HF_ENDPOINT=http://127.0.0.1:{}/", port_), "HF_HUB_OFFLINE=0"};
  }
  int requests() const { return requests_; }

 private:
  void serve() {
    for (int client = 0; (client = accept(socket_, nullptr, nullptr)) >= 0; close(client)) {
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && recv(client, &letter, 1, 0) == 1;)
        request += letter;
      ++requests_;
      const auto found = responses_.find(split(request, ' ').at(1));
      const std::string response =
          found != responses_.end() ? found->second : "HTTP/1.0 404 Not Found\r\n\r\n";
      send(client, response.data(), response.size(), MSG_NOSIGNAL);
    }
  }

  std::map<std::string, std::string> responses_;
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

/// A file with the names and shapes of timm's ResNet-34, in which every value is the byte 1.
std::string resnet34_file() {
  Json header;
  int64_t end = 0;
  const auto add = [&](const std::string& name, const std::vector<int64_t>& shape) {
    int64_t size = 1;
    for (const int64_t extent : shape) size *= extent;
    header[name] = {{"dtype", "U8"}, {"shape", shape}, {"data_offsets", {end, end + size}}};
    end += size;
  };
  const auto add_pair = [&](const std::string& conv, const std::string& norm, int64_t in,
                            int64_t out, int64_t kernel) {
    add(conv + ".weight", {out, in, kernel, kernel});
    for (const char* part : {".weight", ".bias", ".running_mean", ".running_var"})
      add(norm + part, {out});
    add(norm + ".num_batches_tracked", {});
  };
  add_pair("conv1", "bn1", 3, 64, 7);
  int64_t in = 64;
  for (const auto& [layer, depth] : {std::pair{1, 3}, {2, 4}, {3, 6}, {4, 3}}) {
    const int64_t out = int64_t{32} << layer;
    for (int index = 0; index < depth; ++index, in = out) {
      const std::string block = fmt::format("layer{}.{}.", layer, index);
      add_pair(block + "conv1", block + "bn1", in, out, 3);
      add_pair(block + "conv2", block + "bn2", out, out, 3);
      if (in != out) add_pair(block + "downsample.0", block + "downsample.1", in, out, 1);
    }
  }
  add("fc.weight", {1000, 512});
  add("fc.bias", {1000});
  const std::string text = header.dump();
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + text + std::string(end, '\1');
}

class Backbone : public CommandTest {
 protected:
  /// On real data, so that the default backbone applies.
  Strings ssd(const std::string& out, const Strings& more = {}) const {
    scratch.write_image("a.png");
    scratch.write("list.txt", "a.png 10,10,60,70,1\n");
    return split(
               "--plugin ssd_resnet34 --data list.txt --set data.val_split=none --max-steps 0 "
               "--out " +
                   out,
               ' ') +
           more;
  }

  const std::string route = "/timm/resnet34.a1_in1k/resolve/main/model.safetensors";
};

TEST_F(Backbone, ComesFromTheHubByDefaultAndThenFromTheCache) {
  const FakeHub hub({{route, "HTTP/1.0 302 Found\r\nLocation: /blob\r\n\r\n"},
                     {"/blob", FakeHub::file(resnet34_file())}});
  // Of timm's 218 tensors, layer4, fc and the batch counters have no place.
  const auto all_taken =
      HasSubstr("hf:timm/resnet34.a1_in1k: 145 tensors taken, 73 skipped, 0 missing");
  EXPECT_THAT(succeed("train", ssd("first"), hub.online()).err, all_taken);
  const std::string name = "feature_extractor.module.layer3.0.down_sample_layer.0.weight";
  const size_t offset = header("first/last.safetensors")[name]["data_offsets"][0];
  EXPECT_EQ(tensor_bytes("first/last.safetensors").substr(offset, 4),
            (std::string{0, 0, '\x80', '\x3F'}));

  EXPECT_THAT(succeed("train", ssd("second"), hub.online()).err, all_taken);
  EXPECT_THAT(succeed("train", ssd("offline")).err, all_taken);
  EXPECT_EQ(hub.requests(), 2 + 1);  // The last is for the model card.
}

TEST_F(Backbone, AFailedDownloadStopsTheRunAndIsNotCached) {
  for (const std::string& response :
       {std::string("HTTP/1.0 403 Forbidden\r\n\r\n"), FakeHub::file("<html>Log in</html>"),
        FakeHub::file("short", 100)}) {
    const FakeHub hub({{route, response}});
    const Outcome outcome = run("train", ssd("run"), hub.online());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("pass --backbone FILE, or --backbone none"));
    // Only a download that broke off is worth another try.
    EXPECT_EQ(hub.requests(), response.ends_with("short") ? 6 : 1);
  }
  EXPECT_FALSE(exists("run"));
}

TEST_F(Backbone, OfflineNothingIsRequested) {
  const FakeHub hub({{route, FakeHub::file("")}});
  const Outcome outcome = run("train", ssd("run"), {hub.online().front()});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("HF_HUB_OFFLINE is set"), HasSubstr("--backbone none")));
  EXPECT_EQ(hub.requests(), 0);
  EXPECT_THAT(error_of("train", ssd("run", {"--backbone", "hf:../x"})), HasSubstr("owner/name"));
}

TEST_F(Backbone, AFileMustFitTheFlagThatItIsGivenTo) {
  const std::string file = scratch.write("resnet34.safetensors", resnet34_file());
  EXPECT_THAT(succeed("train", ssd("run", {"--backbone", file})).err,
              HasSubstr("145 tensors taken"));
  EXPECT_THAT(error_of("train", ssd("no", {"--weights", file})),
              HasSubstr("none of its tensors fits the model"));
  EXPECT_THAT(error_of("train", ssd("no", {"--backbone", "run/last.safetensors"})),
              HasSubstr("none of its tensors fits the backbone"));
  EXPECT_THAT(succeed("train", ssd("more", {"--weights", "run/last.safetensors", "--set",
                                            "data.classes=a,b"}))
                  .err,
              HasSubstr("227 tensors taken, 12 skipped, 12 missing"));
}

class FineTuning : public CommandTest {
 protected:
  static std::string varint(size_t number) {
    std::string bytes;
    for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
    return bytes + static_cast<char>(number);
  }
  static std::string message(char key, const std::string& body) {
    return key + varint(body.size()) + body;
  }

  /// A checkpoint's tensors in MindSpore's format, with its prefixes.
  std::string as_ckpt(const std::string& file) const {
    const std::string bytes = tensor_bytes(file);
    const Json entries = header(file);
    std::string ckpt;
    for (const auto& [name, entry] : entries.items()) {
      if (name == "__metadata__") continue;
      std::string tensor;
      for (const size_t size : entry["shape"]) tensor += '\x08' + varint(size);
      const std::vector<size_t> range = entry["data_offsets"];
      tensor +=
          message('\x12', "Float32") + message('\x1A', bytes.substr(range[0], range[1] - range[0]));
      const std::string theirs =
          (name.starts_with("optimizer/") ? "moments.network." : "network.") +
          name.substr(name.rfind('/') + 1);
      ckpt += message('\x0A', message('\x0A', theirs) + message('\x12', tensor));
    }
    return ckpt;
  }
};

TEST_F(FineTuning, ARunThatStartsAfterSomeEpochsEndsLikeAnUnbrokenOne) {
  const auto tiny = [](const std::string& flags) {
    return split("--plugin tiny --set model.plain=true --set checkpoint.every=1 " + flags, ' ');
  };
  succeed("train", tiny("--out whole"));
  const std::string weights = "--weights whole/checkpoints/epoch-0001.safetensors ";
  succeed("train", tiny(weights + "--set train.epochs_done=1 --out rest"));
  EXPECT_EQ(events("rest", "step").front()["epoch"], 2);
  EXPECT_TRUE(tensor_bytes("rest/last.safetensors") == tensor_bytes("whole/last.safetensors"));
  EXPECT_THAT(error_of("train", tiny(weights + "--set train.epochs_done=3")),
              HasSubstr("leaves none of 3"));
}

TEST_F(FineTuning, AMindSporeCheckpointBringsItsWeightsMomentumAndAnchors) {
  const Strings ssd = small_ssd() + Strings{"--no-eval", "--max-steps"};
  succeed("train", ssd + split("1 --out first", ' '));
  scratch.write("ssd.ckpt", as_ckpt("first/last.safetensors"));
  succeed("train",
          ssd + split("0 --out second --pre_trained ssd.ckpt --pre_trained_epoch_size 1", ' '));
  EXPECT_TRUE(tensor_bytes("second/last.safetensors") == tensor_bytes("first/last.safetensors"));
  EXPECT_THAT(read("second/config.yaml"),
              HasSubstr("steps: [7.0, 15.0, 30.0, 60.0, 100.0, 300.0]"));

  scratch.write_image("a.png");
  const Strings predict = split("--checkpoint ssd.ckpt a.png --out found", ' ');
  EXPECT_THAT(error_of("predict", predict),
              AllOf(HasSubstr("trained for 3 classes, and the model is built for 80"),
                    HasSubstr("--set data.classes=")));
  succeed("predict", predict + split("--set data.classes=a,b,c --batch_size 1", ' '));
  EXPECT_THAT(error_of("train", {"--resume", "ssd.ckpt"}), HasSubstr("train.epochs_done=N"));
}

}  // namespace
}  // namespace toolkit::test
