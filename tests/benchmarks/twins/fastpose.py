"""The plugins fastpose, on ResNet-50, and heatmap_mse in PyTorch."""

from torch import nn
from torch.nn import functional

from twins.layers import ConvBn, Trunk, conv


class Gate(nn.Module):
    """Squeeze and excitation."""

    def __init__(self, width):
        super().__init__()
        self.fc = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(inplace=True), nn.Linear(width, width), nn.Sigmoid()
        )

    def forward(self, x):
        return x * self.fc(x.mean((2, 3)))[:, :, None, None]


class Bottleneck(nn.Module):
    def __init__(self, inputs, planes, stride, first):
        super().__init__()
        outputs = 4 * planes
        self.conv1, self.bn1 = conv(inputs, planes, 1), nn.BatchNorm2d(planes)
        self.conv2, self.bn2 = conv(planes, planes, 3, stride), nn.BatchNorm2d(planes)
        self.conv3, self.bn3 = conv(planes, outputs, 1), nn.BatchNorm2d(outputs)
        self.se = Gate(outputs) if first else nn.Identity()
        self.downsample = nn.Sequential()
        if first:
            self.downsample.extend([conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)])

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())).relu_()
        return self.se(self.bn3(self.conv3(y))).add_(self.downsample(x)).relu_()


class FastPose(nn.Module):
    def __init__(self, joints, width):
        super().__init__()
        self.preact = Trunk(conv(3, 64, 7, 2), Bottleneck)
        self.duc1, self.duc2 = ConvBn(512, 1024, 3), ConvBn(256, 4 * width, 3)
        self.conv_out = conv(width, joints, 3, bias=True)

    def forward(self, image):
        x = functional.pixel_shuffle(self.preact(image)[-1], 2)
        for layer in (self.duc1, self.duc2):
            x = functional.pixel_shuffle(layer(x).relu_(), 2)
        return [self.conv_out(x)]


def network(recipe, description):
    return FastPose(len(description["skeleton"]["names"]), recipe["model"]["width"])


def loss(outputs, batch, options):
    return 0.5 * ((outputs[0] - batch["heatmaps"]) * batch["joint_weights"]).square().mean()
