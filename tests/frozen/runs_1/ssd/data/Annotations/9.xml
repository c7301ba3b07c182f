<annotation><filename>9.png</filename><size><width>64</width><height>48</height></size>
<object><name>cup</name><bndbox><xmin>12</xmin><ymin>5</ymin><xmax>31</xmax><ymax>22</ymax></bndbox></object>
<object><name>plate</name><bndbox><xmin>12</xmin><ymin>12</ymin><xmax>38</xmax><ymax>22</ymax></bndbox></object>
</annotation>
